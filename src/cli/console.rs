//! `cave console`: prints the console's links and certificate, and issues and revokes its tokens.

use std::fmt::Write;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::SystemTime;

use anyhow::{Result, bail, ensure};
use cave_room::config::Config;
use cave_room::file_io::InputError;
use qrcode::QrCode;
use qrcode::render::unicode::Dense1x2;
use serde_json::json;

use super::context::Context;
use crate::control::RevocationStore;
use crate::net::{ClusterClient, RevocationList, RpcError, create_runtime};
use crate::web::{ConsoleCertificate, TokenAuthority, TokenName};

const ANSI_BLACK_ON_WHITE: &str = "\x1b[30;107m";
const ANSI_RESET: &str = "\x1b[0m";
/// The name of the token in the console's links.
const LINK_TOKEN_NAME: &str = "link";

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Option<ConsoleCommand>,
}

#[derive(clap::Subcommand)]
enum ConsoleCommand {
    /// Print a token for a script or for Prometheus
    Token {
        /// A name of your choice, by which the token can be revoked
        name: TokenName,
    },
    /// Revoke a token on all machines
    Revoke {
        /// The token's name; that of the console's link is `link` [default: all tokens]
        name: Option<TokenName>,
    },
    /// Print the console's TLS certificate as PEM
    Certificate,
}

pub fn run(context: &Context, arguments: Arguments) -> Result<()> {
    let config = context.load_running_config()?;
    match arguments.command {
        None => print_links(context, &config),
        Some(ConsoleCommand::Token { name }) => {
            let token = require_key(issue_token(&config, &name)?)?;
            context.print(json!({ "token": token }), &token)
        }
        Some(ConsoleCommand::Revoke { name }) => revoke_tokens(context, &config, name.as_ref()),
        Some(ConsoleCommand::Certificate) => {
            let certificate = require_key(ConsoleCertificate::load(&config)?)?;
            let pem = certificate.to_pem();
            let fingerprint = certificate.compute_fingerprint();
            context.print(json!({ "certificate": pem, "fingerprint": fingerprint }), &pem)
        }
    }
}

/// Unwraps a `value` that exists only in a room with a key.
fn require_key<T>(value: Option<T>) -> Result<T, InputError> {
    value.ok_or_else(|| {
        InputError::new("the room has no `cluster.key_file`, so its console has no tokens or TLS")
    })
}

fn print_links(context: &Context, config: &Config) -> Result<()> {
    let address = config.console.listen.ok_or(InputError::new("`console.listen` is \"off\""))?;
    let port = address.port();
    let uses_tls = !address.ip().is_loopback();
    let scheme = if uses_tls { "https" } else { "http" };
    let token = issue_token(config, &LINK_TOKEN_NAME.parse()?)?;
    // Browsers do not send the URL fragment, so the token stays out of server and proxy logs.
    let fragment = token.as_ref().map(|token| format!("#{token}")).unwrap_or_default();

    let mut links = Vec::new();
    let mut text = String::new();
    for ip in find_reachable_ips(address.ip())? {
        let link = format!("{scheme}://{}/{fragment}", SocketAddr::new(ip, port));
        if uses_tls {
            writeln!(text, "{}", render_qr_code(&link)?)?;
        }
        writeln!(text, "{link}")?;
        links.push(link);
    }
    let certificate = ConsoleCertificate::load(config)?.filter(|_| uses_tls);
    let fingerprint = certificate.map(|certificate| certificate.compute_fingerprint());
    if let Some(fingerprint) = &fingerprint {
        writeln!(text, "\nAccept the certificate if its SHA-256 fingerprint is\n{fingerprint}")?;
    } else {
        writeln!(text, "For a tablet, write `listen = \"0.0.0.0:{port}\"` under [console].")?;
    }
    context.print(json!({ "links": links, "token": token, "fingerprint": fingerprint }), text)
}

/// Returns `None` if the room has no key.
fn issue_token(config: &Config, name: &TokenName) -> Result<Option<String>> {
    let Some(authority) = TokenAuthority::load(config)? else { return Ok(None) };
    Ok(Some(authority.issue_token(name, &fetch_revocations(&ClusterClient::new(config)?)?)))
}

/// Returns the revocations that this user or any running node has stored.
fn fetch_revocations(client: &ClusterClient) -> Result<RevocationList> {
    let mut revocations = RevocationStore::for_user().read_list()?;
    revocations.merge(&create_runtime()?.block_on(client.fetch_revocations()));
    Ok(revocations)
}

fn revoke_tokens(context: &Context, config: &Config, name: Option<&TokenName>) -> Result<()> {
    let scope = require_key(TokenAuthority::load(config)?)?.compute_scope(name);
    let client = ClusterClient::new(config)?;
    let unix_seconds = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    let revocation = fetch_revocations(&client)?.create_revocation(scope, unix_seconds);
    let results = create_runtime()?.block_on(client.broadcast_revocation(revocation));

    let mut unreachable_nodes = Vec::new();
    for (node, result) in config.cluster.nodes.iter().zip(&results) {
        match result {
            Ok(()) => {}
            Err(RpcError::Permanent(cause)) => bail!("on `{}`: {cause}", node.name),
            Err(_) => unreachable_nodes.push(node.name.as_str()),
        }
    }
    // The nodes may run as another user, so this user's file alone is not enough.
    ensure!(
        unreachable_nodes.len() < results.len(),
        "no node responds, so nothing was revoked; start the room with `cave up`"
    );
    RevocationStore::for_user().merge_list(&revocation.into())?;
    let mut text = match name {
        Some(name) => format!(
            "Any token named `{}` is revoked. Issued names are not recorded, so check its spelling.",
            name.as_str()
        ),
        None => "All tokens are revoked.".into(),
    };
    if !unreachable_nodes.is_empty() {
        let names = unreachable_nodes.join(", ");
        write!(text, " These nodes receive the revocation when they reconnect: {names}.")?;
    }
    context.print(json!({ "unreachable": unreachable_nodes }), text)
}

/// Expands a wildcard `listen_ip` to the IPv4 addresses of the local interfaces. Loopback addresses
/// are returned only if there are no others.
fn find_reachable_ips(listen_ip: IpAddr) -> io::Result<Vec<IpAddr>> {
    if !listen_ip.is_unspecified() {
        return Ok(vec![listen_ip]);
    }
    let interfaces = if_addrs::get_if_addrs()?;
    let mut ips =
        Vec::from_iter(interfaces.iter().map(|interface| interface.ip()).filter(IpAddr::is_ipv4));
    if !ips.iter().all(IpAddr::is_loopback) {
        ips.retain(|ip| !ip.is_loopback());
    }
    Ok(ips)
}

/// Renders `link` in black on white, so that it scans with any terminal colour scheme.
fn render_qr_code(link: &str) -> Result<String> {
    let mut text = String::new();
    for line in QrCode::new(link)?.render::<Dense1x2>().build().lines() {
        writeln!(text, "{ANSI_BLACK_ON_WHITE}{line}{ANSI_RESET}")?;
    }
    Ok(text)
}
