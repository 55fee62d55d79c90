//! The HTTP server: its accept loop, routes and embedded static files.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use axum::http::header;
use axum::routing::{get, post};
use axum::{Router, middleware};
use cave_room::config::Config;
use tokio::sync::{Semaphore, watch};
use tokio_rustls::TlsAcceptor;
use tracing::warn;

use super::auth::{self, AccessPolicy};
use super::certificate::ConsoleCertificate;
use super::connection::serve_connection;
use super::listener::SharedListener;
use super::state::ConsoleState;
use super::token::TokenAuthority;
use super::upload::remove_abandoned_uploads;
use super::{api, deadline, error, metrics, scenes};
use crate::control::RevocationStore;
use crate::net::ClusterClient;
use crate::platform::clock;

const MAX_CONNECTIONS: usize = 128;
/// How often the serving node fetches the revocations that a partition may have kept from it.
const REVOCATION_PULL_INTERVAL: Duration = Duration::from_secs(30);

/// Expands to the URL path and the contents of a file in `web/`.
macro_rules! embed_file {
    ($name:literal) => {
        (concat!("/", $name), include_str!(concat!("../../web/", $name)))
    };
}

const PAGE: &str = include_str!("../../web/index.html");
const STYLE_SHEET: &str = include_str!("../../web/style.css");
const SCRIPTS: [(&str, &str); 11] = [
    embed_file!("api.js"),
    embed_file!("banner.js"),
    embed_file!("console.js"),
    embed_file!("dom.js"),
    embed_file!("plot.js"),
    embed_file!("plot_definitions.js"),
    embed_file!("room.js"),
    embed_file!("room_slider.js"),
    embed_file!("scene_panel.js"),
    embed_file!("separation_slider.js"),
    embed_file!("sun_panel.js"),
];

/// The console's HTTP server, before it has bound its address.
pub struct ConsoleServer {
    state: Arc<ConsoleState>,
    access_policy: AccessPolicy,
    /// `None` in a room without a key, whose console listens only on loopback.
    tls_acceptor: Option<TlsAcceptor>,
}

impl ConsoleServer {
    /// Reads the room's key, if it has one.
    pub fn new(
        client: &ClusterClient,
        config: watch::Receiver<Config>,
        revocations: RevocationStore,
    ) -> Result<Self> {
        let access_policy = match TokenAuthority::load(&config.borrow())? {
            Some(authority) => AccessPolicy::BearerToken { authority, revocations },
            None => AccessPolicy::LoopbackHost,
        };
        let certificate = ConsoleCertificate::load(&config.borrow())?;
        let tls_acceptor = certificate.map(ConsoleCertificate::into_acceptor).transpose()?;
        Ok(Self { state: Arc::new(ConsoleState::new(client, config)), access_policy, tls_acceptor })
    }

    /// Waits for `console.listen`, then serves it indefinitely. Returns immediately if the console
    /// is disabled.
    pub async fn serve(self) {
        remove_abandoned_uploads();
        let config = self.state.config.borrow().clone();
        let Some(address) = config.console.listen else { return };
        // Tokens may have been revoked while this machine was off.
        self.pull_revocations().await;
        let mut next_pull_at = clock::now() + REVOCATION_PULL_INTERVAL;
        let mut listener = SharedListener::acquire(address, &config).await;
        let router = self.build_router();
        let connection_permits = Arc::new(Semaphore::new(MAX_CONNECTIONS));
        loop {
            // A connection beyond `MAX_CONNECTIONS` is closed immediately.
            if let Some(stream) = listener.accept().await
                && let Ok(permit) = connection_permits.clone().try_acquire_owned()
            {
                let connection =
                    serve_connection(stream, router.clone(), self.tls_acceptor.clone());
                tokio::spawn(async move {
                    // A failed connection concerns only its own client.
                    _ = connection.await;
                    drop(permit);
                });
            }
            self.state.disconnect_if_idle();
            if listener.is_active() && clock::now() >= next_pull_at {
                next_pull_at = clock::now() + REVOCATION_PULL_INTERVAL;
                tokio::spawn(self.pull_revocations());
            }
        }
    }

    fn pull_revocations(&self) -> impl Future<Output = ()> + use<> {
        let access_policy = self.access_policy.clone();
        let client = self.state.client.clone();
        async move {
            if let AccessPolicy::BearerToken { revocations, .. } = access_policy
                && let Err(error) = revocations.pull_from_nodes(&client).await
            {
                warn!("{error:#}");
            }
        }
    }

    fn build_router(&self) -> Router {
        let authorization =
            middleware::from_fn_with_state(self.access_policy.clone(), auth::authorize_request);
        let serve_file = |content_type: &'static str, body: &'static str| {
            get(([(header::CONTENT_TYPE, content_type)], body))
        };
        let mut router = Router::new()
            .route("/api/room", get(api::get_room))
            .route("/api/status", get(api::get_status))
            .route("/api/thumbnails", get(api::get_thumbnails))
            .route("/api/settings", post(api::post_settings))
            .route("/api/scenes", get(scenes::list_scenes).post(scenes::select_scene))
            .route("/api/upload", post(scenes::upload_scene))
            .route("/metrics", get(metrics::get_metrics))
            .route_layer(middleware::from_fn(deadline::enforce_deadline))
            .route_layer(authorization)
            // These routes follow the layers, because the page must load before it has a token.
            .route("/", serve_file("text/html; charset=utf-8", PAGE))
            .route("/style.css", serve_file("text/css", STYLE_SHEET));
        for (path, script) in SCRIPTS {
            router = router.route(path, serve_file("text/javascript", script));
        }
        router
            .layer(middleware::map_response(error::convert_error_to_json))
            .layer(middleware::map_response(deadline::add_time_header))
            .layer(middleware::map_response(auth::add_security_headers))
            .with_state(self.state.clone())
    }
}
