//! The calls of Confluent's REST API that serializers make, and those that list what is there.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, Query, State};
use axum::http::{HeaderValue, header};
use axum::middleware::map_response;
use axum::response::Response;
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::RwLock;

use super::refusal::Refusal;
use super::store::{Parser, Schema, Store, Submission, Version};

const MEDIA_TYPE: &str = "application/vnd.schemaregistry.v1+json";
const MAX_REQUEST_BYTES: usize = 4 << 20;

type Shared = State<Arc<RwLock<Store>>>;
type Answer = Result<Json<Value>, Refusal>;

#[derive(Default, Deserialize)]
struct Options {
    format: Option<String>,
}

/// An empty registry.
pub fn router(parser: Parser) -> Router {
    Router::new()
        .route("/config", get(async || Json(json!({"compatibilityLevel": "NONE"}))))
        .route("/schemas/types", get(async || Json(json!(["JSON", "PROTOBUF", "AVRO"]))))
        .route("/schemas/ids/{id}", get(by_id))
        .route("/schemas/ids/{id}/schema", get(text_by_id))
        .route("/schemas/ids/{id}/versions", get(versions_with_id))
        .route("/schemas/guids/{guid}", get(by_guid))
        .route("/subjects", get(subjects))
        .route("/subjects/{subject}", post(look_up))
        .route("/subjects/{subject}/versions", get(versions).post(register))
        .route("/subjects/{subject}/versions/{version}", get(by_version))
        .route("/subjects/{subject}/versions/{version}/schema", get(text_by_version))
        .fallback(async || Refusal::NoRoute)
        .method_not_allowed_fallback(async || Refusal::NoRoute)
        .layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES))
        .layer(map_response(with_media_type))
        .with_state(Arc::new(RwLock::new(Store::new(parser))))
}

async fn with_media_type(mut response: Response) -> Response {
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(MEDIA_TYPE));
    response
}

async fn by_id(State(store): Shared, Path(id): Path<String>, Query(options): Query<Options>) -> Answer {
    Ok(Json(describe(store.read().await.by_id(parse_id(&id)?)?, &options)))
}

async fn text_by_id(State(store): Shared, Path(id): Path<String>) -> Result<String, Refusal> {
    Ok(store.read().await.by_id(parse_id(&id)?)?.content.text.to_string())
}

async fn versions_with_id(State(store): Shared, Path(id): Path<String>) -> Answer {
    let store = store.read().await;
    let id = store.by_id(parse_id(&id)?)?.id;
    let versions = store.subjects().filter_map(|(subject, ids)| {
        let index = ids.iter().position(|&other| other == id)?;
        Some(json!({"subject": subject, "version": index + 1}))
    });
    Ok(Json(versions.collect()))
}

async fn by_guid(State(store): Shared, Path(guid): Path<String>, Query(options): Query<Options>) -> Answer {
    let guid = guid.parse().map_err(|_| Refusal::NoSchema)?;
    Ok(Json(describe(store.read().await.by_guid(guid)?, &options)))
}

async fn subjects(State(store): Shared) -> Json<Value> {
    Json(store.read().await.subjects().map(|(subject, _)| subject.as_str()).collect())
}

async fn versions(State(store): Shared, Path(subject): Path<String>) -> Answer {
    let count = store.read().await.ids(&subject)?.len();
    Ok(Json((1..=count).collect()))
}

async fn by_version(
    State(store): Shared,
    Path((subject, version)): Path<(String, String)>,
    Query(options): Query<Options>,
) -> Answer {
    Ok(describe_version(&subject, store.read().await.version(&subject, parse_version(&version)?)?, &options))
}

async fn text_by_version(
    State(store): Shared,
    Path((subject, version)): Path<(String, String)>,
) -> Result<String, Refusal> {
    Ok(store.read().await.version(&subject, parse_version(&version)?)?.schema.content.text.to_string())
}

async fn look_up(State(store): Shared, Path(subject): Path<String>, body: Bytes) -> Answer {
    let submission = parse_submission(&body)?;
    Ok(describe_version(&subject, store.read().await.look_up(&subject, &submission)?, &Options::default()))
}

async fn register(State(store): Shared, Path(subject): Path<String>, body: Bytes) -> Answer {
    let submission = parse_submission(&body)?;
    Ok(describe_version(&subject, store.write().await.register(&subject, &submission)?, &Options::default()))
}

fn parse_id(text: &str) -> Result<i32, Refusal> {
    text.parse().map_err(|_| Refusal::NoSchema)
}

fn parse_version(text: &str) -> Result<i32, Refusal> {
    if text == "latest" { Ok(-1) } else { text.parse().map_err(|_| Refusal::InvalidVersion) }
}

/// Any media type will do, so that `curl -d` needs no header.
fn parse_submission(body: &[u8]) -> Result<Submission, Refusal> {
    serde_json::from_slice(body).map_err(|error| Refusal::MalformedRequest(error.to_string()))
}

fn describe(schema: &Schema, options: &Options) -> Value {
    let content = &schema.content;
    let text = match (options.format.as_deref(), &schema.serialized) {
        (Some("serialized"), Some(serialized)) => serialized.as_str(),
        _ => &content.text,
    };
    let mut answer = json!({"guid": schema.guid.to_string(), "schemaType": content.language, "schema": text});
    if !content.references.is_empty() {
        answer["references"] = json!(content.references);
    }
    answer
}

fn describe_version(subject: &str, version: Version, options: &Options) -> Json<Value> {
    let mut answer = describe(version.schema, options);
    answer["id"] = version.schema.id.into();
    answer["subject"] = subject.into();
    answer["version"] = version.number.into();
    Json(answer)
}
