//! The dashboard's files, which are compiled into the binary.

use crate::http::{
    call::{Call, Reply},
    error::ApiError,
};
use actix_web::{HttpResponse, http::header};
use include_dir::{Dir, include_dir};

static FILES: Dir = include_dir!("$CARGO_MANIFEST_DIR/src/http/dashboard");

/// Should an event's text ever reach the page as markup, it could neither run nor send anything anywhere.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'";

pub async fn page(_: Call) -> Reply {
    file("index.html")
}

pub async fn asset(call: Call) -> Reply {
    file(&call.path_text()?)
}

fn file(path: &str) -> Reply {
    let file = FILES.get_file(path).ok_or_else(ApiError::no_such_route)?;
    let content_type = match path.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        Some("html") => "text/html; charset=utf-8",
        _ => return Err(ApiError::no_such_route()),
    };
    Ok(HttpResponse::Ok()
        .content_type(content_type)
        .insert_header((header::CONTENT_SECURITY_POLICY, POLICY))
        .insert_header((header::X_CONTENT_TYPE_OPTIONS, "nosniff"))
        // A shared link has its token in the URL.
        .insert_header((header::REFERRER_POLICY, "same-origin"))
        .insert_header((header::CACHE_CONTROL, "no-cache"))
        .body(file.contents()))
}
