//! The web console: files that are served as they are written. Everything that it shows, it asks the API for.

use std::sync::Arc;

use axum::Router;
use axum::http::header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::Redirect;
use axum::routing::get;

use crate::server::kafka::Broker;

macro_rules! assets {
    ($($path:literal),* $(,)?) => { &[$(($path, include_str!(concat!("assets/", $path)))),*] };
}

const ASSETS: &[(&str, &str)] = assets![
    "index.html",
    "icon.svg",
    "theme.css",
    "layout.css",
    "parts.css",
    "table.css",
    "form.css",
    "plot.css",
    "records.css",
    "address.js",
    "api.js",
    "configs.js",
    "dom.js",
    "form.js",
    "format.js",
    "lists.js",
    "main.js",
    "parts.js",
    "plot.js",
    "rights.js",
    "session.js",
    "table.js",
    "usage.js",
    "view.js",
    "dialogs/change-topic.js",
    "dialogs/create-topic.js",
    "dialogs/reset-group.js",
    "dialogs/send-record.js",
    "pages/acls.js",
    "pages/agents.js",
    "pages/clients.js",
    "pages/cost.js",
    "pages/deleted-topics.js",
    "pages/group.js",
    "pages/groups.js",
    "pages/imports.js",
    "pages/overview.js",
    "pages/quotas.js",
    "pages/records.js",
    "pages/roles.js",
    "pages/schemas.js",
    "pages/subject.js",
    "pages/tables.js",
    "pages/topic.js",
    "pages/topics.js",
    "pages/transactions.js",
    "pages/users.js",
    "records/pager.js",
    "records/payload.js",
    "records/record.js",
    "records/source.js",
    "records/tail.js",
];

/// The redirects and the console's own links are relative, so that a proxy may serve the port under a path.
pub fn routes() -> Router<Arc<Broker>> {
    let entrances = Router::new().route("/", get(root)).route("/console", get(async || Redirect::to("console/")));
    ASSETS.iter().fold(entrances, |routes, &(path, content)| {
        let headers = [(CONTENT_TYPE, content_type(path)), (CACHE_CONTROL, "no-cache")];
        let path = format!("/console/{}", path.trim_end_matches("index.html"));
        routes.route(&path, get((headers, content)))
    })
}

/// The root is the schema registry's, so only browsers are sent on.
async fn root(headers: HeaderMap) -> Result<Redirect, StatusCode> {
    let accepted = headers.get(ACCEPT).and_then(|types| types.to_str().ok()).unwrap_or_default();
    // Java's HttpURLConnection asks for text/html too, unless it is told otherwise.
    if accepted.contains("application/xhtml+xml") { Ok(Redirect::to("console/")) } else { Err(StatusCode::NOT_FOUND) }
}

fn content_type(path: &str) -> &'static str {
    match path.rsplit('.').next() {
        Some("js") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("svg") => "image/svg+xml",
        _ => "text/html; charset=utf-8",
    }
}
