//! Who may ask: the `Host` and `Origin` checks that keep other sites out, and the tokens.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use serde_json::json;

use super::token::Token;
use crate::error::Result;
use crate::ops::Context;

const LOOPBACK_NAMES: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

const SAFETY_HEADERS: [(HeaderName, &str); 5] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
         base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (
        HeaderName::from_static("cross-origin-resource-policy"),
        "same-origin",
    ),
];

pub struct Keys {
    /// Opens the board, and so can decide. It is never written down, so that no agent comes across it.
    pub board: Token,
    /// Opens `/mcp` and nothing else.
    pub mcp: Token,
    /// Opens only the board's static files. It travels as a cookie, which browsers send to every port of a host.
    files: Token,
    cookie_name: String,
}

impl Keys {
    pub fn new(cx: &Context, port: u16) -> Result<Self> {
        Ok(Self {
            board: Token::random()?,
            mcp: cx
                .settings
                .database
                .as_deref()
                .map_or_else(Token::random, Token::kept_beside)?,
            files: Token::random()?,
            cookie_name: format!("agentflow_{port}"),
        })
    }
}

/// For every request. It stops DNS rebinding and calls from other sites, those on other local ports included.
pub async fn local_only(request: Request, next: Next) -> Response {
    let mut response = if is_local(request.headers()) {
        next.run(request).await
    } else {
        let message = "The request's Host or Origin is not this server's.";
        refusal(
            StatusCode::FORBIDDEN,
            "forbidden",
            message,
            "Use the address that `agentflow serve` printed.",
        )
    };
    response
        .headers_mut()
        .extend(SAFETY_HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// The port in `Host` is not compared with ours, so that a tunnel such as `ssh -L` may use another.
fn is_local(headers: &HeaderMap) -> bool {
    let port_of = |value: &HeaderValue, scheme: &str| {
        let authority: Authority = value.to_str().ok()?.strip_prefix(scheme)?.parse().ok()?;
        let is_loopback = LOOPBACK_NAMES
            .iter()
            .any(|name| authority.host().eq_ignore_ascii_case(name));
        (is_loopback && !authority.as_str().contains('@')).then(|| authority.port_u16())
    };
    let Some(port) = headers.get(header::HOST).and_then(|host| port_of(host, "")) else {
        return false;
    };
    let all_agree = |name, scheme| {
        headers
            .get_all(name)
            .iter()
            .all(|value| port_of(value, scheme) == Some(port))
    };
    all_agree(header::HOST, "") && all_agree(header::ORIGIN, "http://")
}

pub async fn for_api(State(keys): State<Arc<Keys>>, request: Request, next: Next) -> Response {
    if presents(&request, &keys.board) {
        return next.run(request).await;
    }
    unauthorized(
        "The board's token is missing or wrong.",
        "Open the address that `agentflow serve` printed.",
    )
}

pub async fn for_mcp(State(keys): State<Arc<Keys>>, request: Request, next: Next) -> Response {
    if presents(&request, &keys.mcp) {
        return next.run(request).await;
    }
    unauthorized(
        "The MCP token is missing or wrong.",
        "Send the Authorization header that `agentflow serve` printed.",
    )
}

pub async fn for_files(State(keys): State<Arc<Keys>>, request: Request, next: Next) -> Response {
    if presents(&request, &keys.board) {
        let cookie = format!(
            "{}={}; Path=/; HttpOnly; SameSite=Lax",
            keys.cookie_name,
            keys.files.reveal()
        );
        return ([(header::SET_COOKIE, cookie)], next.run(request).await).into_response();
    }
    let cookies = request
        .headers()
        .get_all(header::COOKIE)
        .iter()
        .filter_map(|value| value.to_str().ok());
    if values_of(&keys.cookie_name, cookies.flat_map(|list| list.split(';')))
        .any(|value| keys.files.is(value))
    {
        return next.run(request).await;
    }
    let text = "This is agentflow's board, and it needs its token.\n\n\
                Open the whole address that `agentflow serve` printed. Each start makes a new one.\n";
    (
        StatusCode::UNAUTHORIZED,
        [(header::WWW_AUTHENTICATE, "Bearer")],
        text,
    )
        .into_response()
}

/// As a bearer token, or in the address for a client that cannot set a header.
fn presents(request: &Request, token: &Token) -> bool {
    let authorization = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok());
    let bearer = authorization
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let in_address = values_of(
        "token",
        request.uri().query().unwrap_or_default().split('&'),
    );
    in_address
        .chain(bearer.map(|(_, value)| value.trim()))
        .any(|value| token.is(value))
}

fn values_of<'a>(
    name: &str,
    pairs: impl Iterator<Item = &'a str>,
) -> impl Iterator<Item = &'a str> {
    pairs.filter_map(move |pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
}

fn unauthorized(message: &str, hint: &str) -> Response {
    (
        [(header::WWW_AUTHENTICATE, "Bearer")],
        refusal(StatusCode::UNAUTHORIZED, "unauthorized", message, hint),
    )
        .into_response()
}

fn refusal(status: StatusCode, code: &str, message: &str, hint: &str) -> Response {
    (
        status,
        Json(json!({"error": {"code": code, "message": message, "hint": hint}})),
    )
        .into_response()
}
