//! Request authorization and security headers.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;

use super::error::HttpError;
use super::token::TokenAuthority;
use crate::control::RevocationStore;

/// What a request needs in addition to being same-origin.
#[derive(Clone)]
pub enum AccessPolicy {
    /// A loopback `Host` header, in a room without a key. This prevents DNS rebinding, in which a
    /// third party points a domain name of its own at this machine.
    LoopbackHost,
    /// A bearer token that has not been revoked.
    BearerToken { authority: TokenAuthority, revocations: RevocationStore },
}

impl AccessPolicy {
    fn check_headers(&self, headers: &HeaderMap) -> Result<(), HttpError> {
        let host = get_header(headers, "host").unwrap_or_default();
        if is_cross_origin(headers, host) {
            let message = "the console does not accept cross-origin requests";
            return Err(HttpError::new(StatusCode::FORBIDDEN, message));
        }
        match self {
            Self::LoopbackHost if is_loopback_host(host) => Ok(()),
            Self::LoopbackHost => {
                let message = "open the console as localhost or 127.0.0.1";
                Err(HttpError::new(StatusCode::FORBIDDEN, message))
            }
            Self::BearerToken { authority, revocations } => authority
                .verify_token(get_bearer_token(headers), &revocations.read_list()?)
                .map_err(|error| HttpError::new(StatusCode::UNAUTHORIZED, error.to_string())),
        }
    }
}

/// Returns a header's value. A value that is not ASCII becomes "?", so that it counts as present.
fn get_header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name).map(|value| value.to_str().unwrap_or("?"))
}

fn is_cross_origin(headers: &HeaderMap, host: &str) -> bool {
    let has_other_origin = get_header(headers, "origin").is_some_and(|origin| {
        origin.split_once("://").is_none_or(|(_scheme, authority)| authority != host)
    });
    let has_other_site = get_header(headers, "sec-fetch-site")
        .is_some_and(|site| site != "same-origin" && site != "none");
    has_other_origin || has_other_site
}

fn is_loopback_host(host: &str) -> bool {
    let Ok(authority) = host.parse::<Authority>() else { return false };
    let name = authority.host().trim_matches(['[', ']']);
    name.eq_ignore_ascii_case("localhost") || name.parse().is_ok_and(|ip: IpAddr| ip.is_loopback())
}

fn get_bearer_token(headers: &HeaderMap) -> &str {
    let authorization = get_header(headers, "authorization").unwrap_or_default();
    authorization.strip_prefix("Bearer ").unwrap_or_default()
}

/// Middleware that rejects the requests that `policy` does not allow.
pub async fn authorize_request(
    State(policy): State<AccessPolicy>,
    request: Request,
    next: Next,
) -> Result<Response, HttpError> {
    policy.check_headers(request.headers())?;
    Ok(next.run(request).await)
}

/// Middleware that allows only the page's own scripts, and forbids framing and caching.
pub async fn add_security_headers(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.insert(
        header::CONTENT_SECURITY_POLICY,
        HeaderValue::from_static("default-src 'self'; img-src data:; frame-ancestors 'none'"),
    );
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}
