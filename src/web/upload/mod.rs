//! Receives an uploaded model: one file, a multipart form of files, or a zip archive.

mod directory;
mod error;
mod file_name;
mod file_set;
mod limits;

use std::path::PathBuf;
use std::pin::pin;

use axum::body::{Body, Bytes, HttpBody};
use axum::extract::Request;
use axum::http::header;
use futures_lite::{Stream, StreamExt, stream};
use serde::Deserialize;
use tokio::io::AsyncWriteExt;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

pub use directory::{UploadDirectory, remove_abandoned_uploads};
use error::UploadError;
use file_set::FileSet;
use limits::MAX_FILE_COUNT;

use super::body::READ_TIMEOUT;

/// The bytes that a multipart body may have in addition to its files, for their headers.
const MAX_MULTIPART_OVERHEAD: u64 = 1024 * MAX_FILE_COUNT as u64;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct UploadQuery {
    /// The name of the file, if the body is not multipart.
    name: Option<String>,
    /// The file to show, if the upload contains several models.
    model: Option<String>,
}

pub struct Upload {
    pub directory: UploadDirectory,
    pub model_file: PathBuf,
}

/// Stores the files of `request`, whose total size after extraction may be up to `max_bytes`.
pub async fn receive_upload(
    request: Request,
    query: UploadQuery,
    max_bytes: u64,
) -> Result<Upload, UploadError> {
    let content_type = request.headers().get(header::CONTENT_TYPE);
    let boundary = content_type.and_then(|value| multer::parse_boundary(value.to_str().ok()?).ok());
    let max_body_bytes = max_bytes + boundary.as_ref().map_or(0, |_| MAX_MULTIPART_OVERHEAD);
    if request.body().size_hint().lower() > max_body_bytes {
        return Err(UploadError::TooLarge { max_bytes });
    }
    remove_abandoned_uploads();
    let mut files = FileSet::create(max_bytes)?;
    let chunks = read_chunks(request.into_body());
    if let Some(boundary) = boundary {
        let size_limit = multer::SizeLimit::new().whole_stream(max_body_bytes);
        let constraints = multer::Constraints::new().size_limit(size_limit);
        let form = multer::Multipart::with_constraints(chunks, boundary, constraints);
        write_form_files(&mut files, form).await?;
    } else {
        write_file(&mut files, &query.name.ok_or(UploadError::MissingName)?, chunks).await?;
    }
    let extract = move || {
        files.extract_archives()?;
        let model_file = files.select_model(query.model.as_deref())?;
        Ok(Upload { directory: files.directory, model_file })
    };
    spawn_blocking(extract).await.map_err(std::io::Error::other)?
}

/// Returns the chunks of `body`, each of which must arrive within [`READ_TIMEOUT`].
fn read_chunks(body: Body) -> impl Stream<Item = Result<Bytes, UploadError>> {
    stream::try_unfold(body.into_data_stream(), |mut chunks| async move {
        let result = timeout(READ_TIMEOUT, chunks.try_next()).await;
        let chunk = result.map_err(|_| UploadError::Stalled)?.map_err(UploadError::Interrupted)?;
        Ok(chunk.map(|chunk| (chunk, chunks)))
    })
}

async fn write_form_files(
    files: &mut FileSet,
    mut form: multer::Multipart<'_>,
) -> Result<(), UploadError> {
    while let Some(field) = form.next_field().await.map_err(UploadError::from_multipart_error)? {
        let name = field.file_name().unwrap_or_default().to_owned();
        let chunks = field.map(|chunk| chunk.map_err(UploadError::from_multipart_error));
        write_file(files, &name, chunks).await?;
    }
    Ok(())
}

async fn write_file(
    files: &mut FileSet,
    name: &str,
    chunks: impl Stream<Item = Result<Bytes, UploadError>>,
) -> Result<(), UploadError> {
    let mut file = tokio::fs::File::from_std(files.create_file(name)?);
    let mut chunks = pin!(chunks);
    while let Some(chunk) = chunks.try_next().await? {
        files.add_byte_count(chunk.len())?;
        file.write_all(&chunk).await?;
    }
    Ok(file.flush().await?)
}
