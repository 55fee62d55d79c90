//! The error response of the HTTP API.

use axum::Json;
use axum::body::to_bytes;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use serde::Serialize;

use crate::control::is_input_error;

/// The maximum length of the plain text of an error that axum generates.
const MAX_MESSAGE_BYTES: usize = 1 << 16;

/// An error that is sent as `{"error": message}`.
#[derive(Serialize)]
pub struct HttpError {
    #[serde(skip)]
    pub status: StatusCode,
    #[serde(rename = "error")]
    pub message: String,
    /// The models to select from, if an upload contains several.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub models: Vec<String>,
}

impl HttpError {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), models: Vec::new() }
    }
}

impl<E: Into<anyhow::Error>> From<E> for HttpError {
    fn from(error: E) -> Self {
        let error = error.into();
        let status = if is_input_error(&error) {
            StatusCode::BAD_REQUEST
        } else {
            StatusCode::SERVICE_UNAVAILABLE
        };
        Self::new(status, format!("{error:#}"))
    }
}

impl IntoResponse for HttpError {
    fn into_response(self) -> Response {
        (self.status, Json(self)).into_response()
    }
}

/// Middleware that converts axum's own errors, which are empty or plain text, to [`HttpError`]s.
pub async fn convert_error_to_json(response: Response) -> Response {
    let status = response.status();
    let content_type = response.headers().get(header::CONTENT_TYPE);
    if status.as_u16() < 400 || content_type.is_some_and(|value| value == "application/json") {
        return response;
    }
    let body = to_bytes(response.into_body(), MAX_MESSAGE_BYTES).await.unwrap_or_default();
    let message = match status {
        StatusCode::NOT_FOUND => "the console has no such path".into(),
        StatusCode::METHOD_NOT_ALLOWED => "this path does not accept the request's method".into(),
        _ => String::from_utf8_lossy(&body),
    };
    HttpError::new(status, message).into_response()
}
