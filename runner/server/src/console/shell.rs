//! The page around the views, and the files that it loads.

use std::sync::Arc;

use askama::Template;
use axum::Extension;
use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};

use super::guard::{Guard, Nonce};

struct Asset {
    name: &'static str,
    media_type: &'static str,
    text: &'static str,
}

macro_rules! asset {
    ($name:literal, $media_type:expr) => {
        Asset {
            name: $name,
            media_type: $media_type,
            text: include_str!(concat!("assets/", $name)),
        }
    };
}

const SCRIPT: &str = "text/javascript; charset=utf-8";
const STYLE: &str = "text/css; charset=utf-8";

const ASSETS: [Asset; 9] = [
    asset!("actions.js", SCRIPT),
    asset!("connection.js", SCRIPT),
    asset!("logs.js", SCRIPT),
    asset!("main.js", SCRIPT),
    asset!("patch.js", SCRIPT),
    asset!("base.css", STYLE),
    asset!("parts.css", STYLE),
    asset!("figures.css", STYLE),
    asset!("icon.svg", "image/svg+xml"),
];

#[derive(Template)]
#[template(path = "shell.html")]
struct Shell<'a> {
    token: &'a str,
    nonce: &'a str,
}

impl Shell<'_> {
    fn assets(&self, media_type: &'static str) -> impl Iterator<Item = &'static str> {
        ASSETS.iter().filter(move |asset| asset.media_type == media_type).map(|asset| asset.name)
    }

    fn scripts(&self) -> impl Iterator<Item = &'static str> {
        self.assets(SCRIPT)
    }

    fn styles(&self) -> impl Iterator<Item = &'static str> {
        self.assets(STYLE)
    }
}

#[derive(Template)]
#[template(path = "locked.html")]
struct Locked<'a> {
    nonce: &'a str,
    script: &'static str,
}

pub(super) async fn page(
    State(guard): State<Arc<Guard>>,
    Extension(Nonce(nonce)): Extension<Nonce>,
) -> Html<String> {
    Html(Shell { token: guard.token(), nonce: &nonce }.to_string())
}

/// The body of a refusal. A reload has no token in its URL, so this page tries the stored one.
pub(super) fn locked(Nonce(nonce): &Nonce) -> Html<String> {
    Html(Locked { nonce, script: include_str!("assets/unlock.js") }.to_string())
}

pub(super) async fn asset(Path(name): Path<String>) -> Response {
    match ASSETS.iter().find(|asset| asset.name == name) {
        Some(asset) => ([(header::CONTENT_TYPE, asset.media_type)], asset.text).into_response(),
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
