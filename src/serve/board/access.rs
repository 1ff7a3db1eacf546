//! Access control for the HTTP server.
//!
//! Every request must come from this machine and this site, which the `Host` and `Origin` headers
//! show. Every path except `/health` also needs one of the [`Tokens`].

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::header::{self, HeaderName, HeaderValue};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use subtle::ConstantTimeEq;

use super::api::{ErrorDetails, ErrorReply};
use crate::config::text;
use crate::error::{Code, Error, Result};
use crate::ops::Context;

const LOOPBACK_NAMES: [&str; 3] = ["127.0.0.1", "localhost", "[::1]"];

/// The security headers that are added to every response.
const SECURITY_HEADERS: [(HeaderName, &str); 5] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
         connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (
        HeaderName::from_static("cross-origin-resource-policy"),
        "same-origin",
    ),
];

const TOKEN_BYTES: usize = 24;
const MAX_TOKEN_FILE_BYTES: u64 = 1024;

/// A random secret that a client sends to prove that it may use the server.
pub struct Token(String);

impl Token {
    pub fn random() -> Result<Self> {
        let mut bytes = [0; TOKEN_BYTES];
        getrandom::fill(&mut bytes).map_err(|cause| {
            Error::internal(format!(
                "The system's random number generator failed: {cause}."
            ))
        })?;
        Ok(Self(hex::encode(bytes)))
    }

    /// Returns the token that is stored next to `database`, and creates it on first use. The token
    /// is stored so that a host's saved configuration still works after a restart.
    pub fn load_or_create(database: &Path) -> Result<Self> {
        let mut path = database.as_os_str().to_owned();
        path.push(".mcp-token");
        let path = PathBuf::from(path);
        if !path.exists() {
            Self::random()?
                .save(&path)
                .map_err(|cause| Error::io(format!("write {}", path.display()), &cause))?;
        }
        let stored = text::read_file(&path, MAX_TOKEN_FILE_BYTES)?
            .trim()
            .to_owned();
        if stored.len() < 2 * TOKEN_BYTES || !stored.bytes().all(|byte| byte.is_ascii_hexdigit()) {
            let message = format!("{} does not contain a valid token.", path.display());
            return Err(Error::new(
                Code::ConfigInvalid,
                message,
                "Delete that file. The server creates a new token the next time it starts.",
            ));
        }
        Ok(Self(stored))
    }

    /// Creates the token file atomically, readable only by its owner. If two servers start at the
    /// same time, the first file wins.
    fn save(&self, path: &Path) -> std::io::Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        writeln!(file, "{}", self.0)?;
        file.as_file().sync_all()?;
        match file.persist_noclobber(path) {
            Err(failed) if failed.error.kind() != ErrorKind::AlreadyExists => Err(failed.error),
            _ => Ok(()),
        }
    }

    /// Returns the secret text.
    pub fn reveal(&self) -> &str {
        &self.0
    }

    /// Compares the token with `presented` in constant time.
    pub fn matches(&self, presented: &str) -> bool {
        self.0.as_bytes().ct_eq(presented.as_bytes()).into()
    }
}

/// The server's three tokens, each of which grants access to a different part.
pub struct Tokens {
    /// Grants access to the board and its API, including approvals. It is never written to disk, so
    /// that an agent cannot find it.
    pub board: Token,
    /// Grants access only to `/mcp`.
    pub mcp: Token,
    /// Grants access only to the board's static files. It is a separate token because it is sent as
    /// a cookie, and browsers send cookies to every port of a host.
    files: Token,
    cookie_name: String,
}

impl Tokens {
    pub fn new(cx: &Context, port: u16) -> Result<Self> {
        Ok(Self {
            board: Token::random()?,
            mcp: cx
                .settings
                .database
                .as_deref()
                .map_or_else(Token::random, Token::load_or_create)?,
            files: Token::random()?,
            cookie_name: format!("agentflow_{port}"),
        })
    }
}

/// Middleware for every request. It blocks DNS rebinding and requests from other sites, including
/// sites on other local ports, and adds the security headers.
pub async fn local_only(request: Request, next: Next) -> Response {
    let mut response = if is_local(request.headers()) {
        next.run(request).await
    } else {
        let message = "The request's Host or Origin header does not match this server.";
        error_response(
            StatusCode::FORBIDDEN,
            "forbidden",
            message,
            "Use the address that `agentflow serve` printed.",
        )
    };
    response
        .headers_mut()
        .extend(SECURITY_HEADERS.map(|(name, value)| (name, HeaderValue::from_static(value))));
    response
}

/// Returns whether `Host` and any `Origin` name a loopback address with the same port. The port is
/// not compared with the server's own, so that a tunnel such as `ssh -L` can use a different one.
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

/// Middleware for `/api` that requires the board's token.
pub async fn require_board_token(
    State(tokens): State<Arc<Tokens>>,
    request: Request,
    next: Next,
) -> Response {
    if has_token(&request, &tokens.board) {
        return next.run(request).await;
    }
    unauthorized(
        "The board's token is missing or wrong.",
        "Open the address that `agentflow serve` printed.",
    )
}

/// Middleware for `/mcp` that requires the MCP token.
pub async fn require_mcp_token(
    State(tokens): State<Arc<Tokens>>,
    request: Request,
    next: Next,
) -> Response {
    if has_token(&request, &tokens.mcp) {
        return next.run(request).await;
    }
    unauthorized(
        "The MCP token is missing or wrong.",
        "Send the Authorization header that `agentflow serve` printed.",
    )
}

/// Middleware for the static files. A request with the board's token receives a cookie, with which
/// the browser can then load the other files.
pub async fn require_files_token(
    State(tokens): State<Arc<Tokens>>,
    request: Request,
    next: Next,
) -> Response {
    if has_token(&request, &tokens.board) {
        let cookie = format!(
            "{}={}; Path=/; HttpOnly; SameSite=Lax",
            tokens.cookie_name,
            tokens.files.reveal()
        );
        return ([(header::SET_COOKIE, cookie)], next.run(request).await).into_response();
    }
    let cookies = request
        .headers()
        .get_all(header::COOKIE)
        .iter()
        .filter_map(|value| value.to_str().ok());
    if values_of(
        &tokens.cookie_name,
        cookies.flat_map(|list| list.split(';')),
    )
    .any(|value| tokens.files.matches(value))
    {
        return next.run(request).await;
    }
    let text = "This is agentflow's board. You need a token to open it.\n\n\
        Open the full address that `agentflow serve` printed, including the token. The token \
        changes each time the server starts.\n";
    (
        StatusCode::UNAUTHORIZED,
        [(header::WWW_AUTHENTICATE, "Bearer")],
        text,
    )
        .into_response()
}

/// Returns whether the request contains `token`, either as a bearer token or, for clients that
/// cannot set headers, in the query string.
fn has_token(request: &Request, token: &Token) -> bool {
    let authorization = request
        .headers()
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok());
    let bearer = authorization
        .and_then(|value| value.split_once(' '))
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let in_query = values_of(
        "token",
        request.uri().query().unwrap_or_default().split('&'),
    );
    in_query
        .chain(bearer.map(|(_, value)| value.trim()))
        .any(|value| token.matches(value))
}

/// Returns the values of the `name=value` pairs that have the given `name`.
fn values_of<'a>(
    name: &str,
    pairs: impl Iterator<Item = &'a str>,
) -> impl Iterator<Item = &'a str> {
    pairs.filter_map(move |pair| pair.trim().strip_prefix(name)?.strip_prefix('='))
}

fn unauthorized(message: &str, hint: &str) -> Response {
    (
        [(header::WWW_AUTHENTICATE, "Bearer")],
        error_response(StatusCode::UNAUTHORIZED, "unauthorized", message, hint),
    )
        .into_response()
}

fn error_response(status: StatusCode, code: &str, message: &str, hint: &str) -> Response {
    let error = ErrorDetails {
        code: code.into(),
        message: message.into(),
        output: None,
        hint: hint.into(),
        action: None,
    };
    (status, Json(ErrorReply { error })).into_response()
}
