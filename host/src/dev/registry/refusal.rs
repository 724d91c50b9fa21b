//! The registry's errors, with the codes of Confluent's.

use axum::Json;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::json;

/// Why a request is not met.
#[derive(Debug)]
pub enum Refusal {
    NoRoute,
    NoSubject(String),
    NoVersion(usize),
    NoSchema,
    MalformedRequest(String),
    InvalidSchema(String),
    InvalidVersion,
    InvalidSubject,
    NotPermitted(String),
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        const NOT_FOUND: StatusCode = StatusCode::NOT_FOUND;
        const INVALID: StatusCode = StatusCode::UNPROCESSABLE_ENTITY;

        let (status, code, message) = match self {
            Self::NoRoute => (NOT_FOUND, 404, "The registry of `weir dev` does not have this call".into()),
            Self::NoSubject(subject) => (NOT_FOUND, 40401, format!("Subject '{subject}' not found.")),
            Self::NoVersion(version) => (NOT_FOUND, 40402, format!("Version {version} not found.")),
            Self::NoSchema => (NOT_FOUND, 40403, "Schema not found".into()),
            Self::MalformedRequest(reason) => (StatusCode::BAD_REQUEST, 400, format!("Invalid request: {reason}")),
            Self::InvalidSchema(reason) => (INVALID, 42201, format!("Invalid schema: {reason}")),
            Self::InvalidVersion => (INVALID, 42202, "A version is a number from 1, or \"latest\"".into()),
            Self::NotPermitted(reason) => (INVALID, 42205, reason),
            Self::InvalidSubject => (INVALID, 42208, "The subject is too long, or has a control character".into()),
        };
        (status, Json(json!({"error_code": code, "message": message}))).into_response()
    }
}
