//! The reasons why an upload is rejected.

use std::io;

use axum::http::StatusCode;

use super::limits::{MAX_COMPONENT_BYTES, MAX_COMPONENT_COUNT, MAX_FILE_COUNT};
use crate::web::body::READ_TIMEOUT;
use crate::web::error::HttpError;

#[derive(Debug, thiserror::Error)]
pub enum UploadError {
    #[error("`name` is required, unless the body is multipart/form-data")]
    MissingName,
    #[error(
        "{0:?} is not a valid file name: it must be a relative path of up to {MAX_COMPONENT_COUNT} \
         names, each of up to {MAX_COMPONENT_BYTES} bytes, without `..` or control characters"
    )]
    InvalidName(String),
    #[error("the upload contains {0:?} twice")]
    DuplicateName(String),
    #[error("the upload exceeds `console.upload_mb` ({} MB)", *.max_bytes as f64 / 1e6)]
    TooLarge { max_bytes: u64 },
    #[error("the upload has more than {MAX_FILE_COUNT} files")]
    TooManyFiles,
    #[error("the upload has stalled: no data arrived for {READ_TIMEOUT:?}; send it again")]
    Stalled,
    #[error("the upload was interrupted: {0}")]
    Interrupted(axum::Error),
    #[error("the multipart body is invalid: {0}")]
    InvalidMultipart(multer::Error),
    #[error("cannot extract {name}: {cause}")]
    InvalidArchive { name: String, cause: String },
    #[error("{0} is empty: it has 0 bytes")]
    EmptyFile(String),
    #[error("the upload contains no model in a supported format")]
    NoModel,
    #[error("the upload does not contain the model {0:?}")]
    UnknownModel(String),
    #[error("the upload contains {} models; select one of them", .0.len())]
    SeveralModels(Vec<String>),
    #[error("cannot store the upload on the machine that serves the console: {0}")]
    Storage(#[from] io::Error),
}

impl UploadError {
    pub fn from_multipart_error(error: multer::Error) -> Self {
        match error {
            multer::Error::StreamReadFailed(cause) => match cause.downcast() {
                Ok(error) => *error,
                Err(cause) => Self::InvalidMultipart(multer::Error::StreamReadFailed(cause)),
            },
            error => Self::InvalidMultipart(error),
        }
    }

    pub fn into_http_error(self) -> HttpError {
        let status = match self {
            Self::TooLarge { .. } | Self::TooManyFiles => StatusCode::PAYLOAD_TOO_LARGE,
            Self::Stalled => StatusCode::REQUEST_TIMEOUT,
            Self::Storage(_) => StatusCode::SERVICE_UNAVAILABLE,
            _ => StatusCode::BAD_REQUEST,
        };
        let mut error = HttpError::new(status, self.to_string());
        if let Self::SeveralModels(names) = self {
            error.models = names;
        }
        error
    }
}
