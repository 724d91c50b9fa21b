//! Serves the page's files, which are built into the binary from the `assets` folder.

use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

const HTML: &str = "text/html; charset=utf-8";
const CSS: &str = "text/css";
const SVG: &str = "image/svg+xml";
const JAVASCRIPT: &str = "text/javascript";

pub async fn index() -> Response {
    respond_with("index.html")
}

pub async fn file(Path(name): Path<String>) -> Response {
    respond_with(&name)
}

fn respond_with(name: &str) -> Response {
    let (content_type, content) = match name {
        "index.html" => (HTML, include_str!("assets/index.html")),
        "console.css" => (CSS, include_str!("assets/console.css")),
        "icon.svg" => (SVG, include_str!("assets/icon.svg")),
        "main.js" => (JAVASCRIPT, include_str!("assets/main.js")),
        "client.js" => (JAVASCRIPT, include_str!("assets/client.js")),
        "answers.js" => (JAVASCRIPT, include_str!("assets/answers.js")),
        "patch.js" => (JAVASCRIPT, include_str!("assets/patch.js")),
        "theme.js" => (JAVASCRIPT, include_str!("assets/theme.js")),
        "commands.js" => (JAVASCRIPT, include_str!("assets/commands.js")),
        "history.js" => (JAVASCRIPT, include_str!("assets/history.js")),
        "state.js" => (JAVASCRIPT, include_str!("assets/state.js")),
        "failures.js" => (JAVASCRIPT, include_str!("assets/failures.js")),
        "route.js" => (JAVASCRIPT, include_str!("assets/route.js")),
        "dom.js" => (JAVASCRIPT, include_str!("assets/dom.js")),
        "format.js" => (JAVASCRIPT, include_str!("assets/format.js")),
        "widgets.js" => (JAVASCRIPT, include_str!("assets/widgets.js")),
        "layout.js" => (JAVASCRIPT, include_str!("assets/layout.js")),
        "graph.js" => (JAVASCRIPT, include_str!("assets/graph.js")),
        "applications.js" => (JAVASCRIPT, include_str!("assets/applications.js")),
        "times.js" => (JAVASCRIPT, include_str!("assets/times.js")),
        "traces.js" => (JAVASCRIPT, include_str!("assets/traces.js")),
        "trace.js" => (JAVASCRIPT, include_str!("assets/trace.js")),
        "metrics.js" => (JAVASCRIPT, include_str!("assets/metrics.js")),
        "charts.js" => (JAVASCRIPT, include_str!("assets/charts.js")),
        "rates.js" => (JAVASCRIPT, include_str!("assets/rates.js")),
        "logs.js" => (JAVASCRIPT, include_str!("assets/logs.js")),
        "dead-letters.js" => (JAVASCRIPT, include_str!("assets/dead-letters.js")),
        "cluster.js" => (JAVASCRIPT, include_str!("assets/cluster.js")),
        _ => return StatusCode::NOT_FOUND.into_response(),
    };
    ([(header::CONTENT_TYPE, content_type)], content).into_response()
}
