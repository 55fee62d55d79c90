//! Serves one TCP connection: selects TLS or plain HTTP, and answers one request.

use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;

use super::body::READ_TIMEOUT;
use super::error::HttpError;

/// The first byte of a TLS connection. No HTTP request starts with it.
const TLS_HANDSHAKE_RECORD: u8 = 0x16;
/// How long the unread rest of a request is discarded after its response.
const LINGER_TIMEOUT: Duration = Duration::from_secs(2);

/// Plain HTTP is served only on loopback, where no other machine can read it.
pub async fn serve_connection(
    stream: TcpStream,
    router: Router,
    tls_acceptor: Option<TlsAcceptor>,
) -> io::Result<()> {
    // A client that stops reading its response must not keep its connection.
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(READ_TIMEOUT))?;
    stream.set_nodelay(true)?;
    let local_address = stream.local_addr()?;
    let mut first_byte = [0];
    timeout(READ_TIMEOUT, stream.peek(&mut first_byte)).await??;
    if let Some(acceptor) = tls_acceptor
        && first_byte == [TLS_HANDSHAKE_RECORD]
    {
        serve_http(timeout(READ_TIMEOUT, acceptor.accept(stream)).await??, router).await;
    } else if local_address.ip().to_canonical().is_loopback() {
        serve_http(stream, router).await;
    } else {
        let router = Router::new().fallback(refer_to_https).with_state(local_address);
        serve_http(stream, router).await;
    }
    Ok(())
}

async fn serve_http(mut stream: impl AsyncRead + AsyncWrite + Unpin, router: Router) {
    let mut builder = http1::Builder::new();
    // A persistent connection would keep sending requests to a node that has been suspended.
    builder.keep_alive(false).timer(TokioTimer::new()).header_read_timeout(READ_TIMEOUT);
    let service = TowerToHyperService::new(router);
    if builder.serve_connection(TokioIo::new(&mut stream), service).await.is_ok() {
        // Closing a socket with unread data resets it, and the client would lose the response.
        _ = timeout(LINGER_TIMEOUT, tokio::io::copy(&mut stream, &mut tokio::io::sink())).await;
    }
}

/// Redirects the page. An API request fails instead, since a client that followed a redirect would
/// keep sending its token unencrypted.
async fn refer_to_https(State(local_address): State<SocketAddr>, request: Request) -> Response {
    let host = request.headers().get(header::HOST);
    let authority = host.and_then(|host| Authority::try_from(host.as_bytes()).ok());
    let authority = authority.map_or(local_address.to_string(), |host| host.to_string());
    let path = request.uri().path();
    let url = format!("https://{authority}{path}");
    let message = format!("the console requires TLS; use {url}");
    if path == "/" {
        let error = HttpError::new(StatusCode::TEMPORARY_REDIRECT, message);
        ([(header::LOCATION, url)], error).into_response()
    } else {
        HttpError::new(StatusCode::BAD_REQUEST, message).into_response()
    }
}
