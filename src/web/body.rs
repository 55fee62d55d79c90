//! Reads request bodies with timeouts, so that a stalled client cannot keep its connection.

use std::time::Duration;

use axum::Json;
use axum::extract::{FromRequest, Request};
use axum::http::StatusCode;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use super::error::HttpError;

/// The maximum time to receive a request's headers, a JSON body, or the next chunk of an upload.
pub const READ_TIMEOUT: Duration = Duration::from_secs(10);

/// A JSON body that has arrived within [`READ_TIMEOUT`].
pub struct JsonBody<T>(pub T);

impl<T: DeserializeOwned, S: Send + Sync> FromRequest<S> for JsonBody<T> {
    type Rejection = HttpError;

    async fn from_request(request: Request, state: &S) -> Result<Self, HttpError> {
        match timeout(READ_TIMEOUT, Json::from_request(request, state)).await {
            Ok(Ok(Json(value))) => Ok(Self(value)),
            Ok(Err(rejection)) => Err(HttpError::new(rejection.status(), rejection.body_text())),
            Err(_elapsed) => Err(HttpError::new(
                StatusCode::REQUEST_TIMEOUT,
                format!("the request's body did not arrive within {READ_TIMEOUT:?}"),
            )),
        }
    }
}
