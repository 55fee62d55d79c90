//! Rejects a request that was delayed by the network or by a suspended node.
//!
//! Each response states the machine's monotonic clock, from which a client computes the deadline of
//! its next request. The client's own clock need not be set.

use axum::extract::Request;
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;

use super::error::HttpError;
use crate::platform::clock;

/// Both headers are in milliseconds.
const TIME_HEADER: &str = "cave-time";
const DEADLINE_HEADER: &str = "cave-deadline";

fn get_time_ms() -> u64 {
    clock::now().as_millis() as u64
}

/// Middleware that rejects a request whose deadline has passed.
pub async fn enforce_deadline(request: Request, next: Next) -> Result<Response, HttpError> {
    if let Some(value) = request.headers().get(DEADLINE_HEADER) {
        let Some(deadline_ms) = value.to_str().ok().and_then(|text| text.parse().ok()) else {
            let message = "`Cave-Deadline` must be an integer number of milliseconds";
            return Err(HttpError::new(StatusCode::BAD_REQUEST, message));
        };
        if get_time_ms() > deadline_ms {
            let message = "the request arrived after its deadline, and was not executed";
            return Err(HttpError::new(StatusCode::REQUEST_TIMEOUT, message));
        }
    }
    Ok(next.run(request).await)
}

/// Middleware that adds the clock to each response.
pub async fn add_time_header(mut response: Response) -> Response {
    response.headers_mut().insert(TIME_HEADER, get_time_ms().into());
    response
}
