//! Serves the board's static files (HTML, CSS and JavaScript), which are embedded in the binary.

use axum::http::{StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use include_dir::{Dir, include_dir};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/serve/board/assets");

/// Responds with `index.html` for `/`, and with the named file for `/assets/…`.
pub async fn file(uri: Uri) -> Response {
    let name = if uri.path() == "/" {
        Some("index.html")
    } else {
        uri.path().strip_prefix("/assets/")
    };
    let Some(file) = name.and_then(|name| FILES.get_file(name)) else {
        return (StatusCode::NOT_FOUND, "There is no such page.\n").into_response();
    };
    let media_type = match file
        .path()
        .extension()
        .and_then(|extension| extension.to_str())
    {
        Some("html") => "text/html; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("js") => "text/javascript; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    ([(header::CONTENT_TYPE, media_type)], file.contents()).into_response()
}
