//! The registry's calls, and what their answers mean.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use reqwest::StatusCode;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::error::RegistryError;
use super::http::{Http, MAX_RESPONSE_BYTES, Request, Response};
use crate::config::RegistrySettings;
use crate::schema::{MAX_REFERENCES, MAX_SCHEMA_BYTES, Reference, SchemaId, SchemaType, Source};

/// The registry's codes for a subject, a version and a schema that it does not have. A 404 with any other code, or with
/// none, may come from a proxy or a wrong address.
const NOT_FOUND_CODES: std::ops::RangeInclusive<u32> = 40401..=40403;
/// An error quotes at most so many characters of what the registry says.
const MAX_QUOTED_CHARS: usize = 600;
/// A registry counts its ids up from 1, and has none above this.
const LAST_ID: u32 = i32::MAX as u32;

type Result<T> = std::result::Result<T, RegistryError>;

/// A schema of the registry, with all that it refers to.
pub struct Fetched {
    pub schema_type: SchemaType,
    pub source: Source,
    /// The size of all its texts.
    pub bytes: usize,
}

/// A schema as the calls take and give it.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
struct SchemaBody {
    schema: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    schema_type: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    references: Option<Vec<ReferenceBody>>,
    #[serde(skip_serializing)]
    id: Option<u32>,
}

#[derive(Deserialize, Serialize)]
struct ReferenceBody {
    name: String,
    subject: String,
    version: i32,
}

#[derive(Deserialize)]
struct IdBody {
    id: u32,
}

#[derive(Deserialize)]
struct VersionBody {
    version: i32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ErrorBody {
    error_code: u32,
    message: String,
}

/// The references of one schema that have been fetched so far.
#[derive(Default)]
struct FetchedReferences {
    by_version: HashMap<(String, i32), Arc<Source>>,
    /// It includes those that are still being fetched, so a loop of references comes to an end.
    count: usize,
    bytes: usize,
}

/// Makes the calls. Each blocks until it has its answer.
pub struct Api {
    http: Http,
    normalizes: bool,
    /// If this is set, nothing is registered. The schemas are kept here, under the highest ids.
    pub kept: Option<Mutex<Vec<(SchemaType, Source)>>>,
}

// Reading.
impl Api {
    pub fn new(settings: &RegistrySettings) -> Self {
        Self { http: Http::new(settings.clone()), normalizes: settings.normalizes, kept: None }
    }

    pub fn by_id(&self, id: SchemaId) -> Result<Fetched> {
        if let (Some(kept), SchemaId::Number(number @ ..=LAST_ID)) = (&self.kept, id)
            && let Some((schema_type, source)) = kept.lock().get((LAST_ID - number) as usize).cloned()
        {
            return Ok(Fetched { schema_type, bytes: source.text.len(), source });
        }

        let collection = if matches!(id, SchemaId::Guid(_)) { "guids" } else { "ids" };
        let request = Request { path: &["schemas", collection, &id.to_string()], query: None, body: None };
        let body = self.call(&request, &format!("has no schema with the id {id}"))?;
        self.with_references(body)
    }

    /// The id and the schema of a subject's latest version.
    pub fn latest(&self, subject: &str) -> Result<(u32, Fetched)> {
        let request = Request { path: &["subjects", subject, "versions", "latest"], query: None, body: None };
        let refusal = format!("has no subject {subject:?}; register a schema there, or give the topic a schema file");
        let body: SchemaBody = self.call(&request, &refusal)?;
        let id = body.id.ok_or_else(|| RegistryError::unavailable(format_args!("gives no id for {subject:?}")))?;
        Ok((id, self.with_references(body)?))
    }

    fn with_references(&self, body: SchemaBody) -> Result<Fetched> {
        let schema_type = match body.schema_type.as_deref() {
            None | Some("AVRO") => SchemaType::Avro,
            Some("PROTOBUF") => SchemaType::Protobuf,
            Some("JSON") => SchemaType::Json,
            Some(_) => return Err(RegistryError::refused("has a schema of a type that weir does not know")),
        };
        let mut fetched = FetchedReferences::default();
        let source = self.fetch_references(body, &mut fetched)?;
        Ok(Fetched { schema_type, source, bytes: fetched.bytes })
    }

    fn fetch_references(&self, body: SchemaBody, fetched: &mut FetchedReferences) -> Result<Source> {
        fetched.bytes += body.schema.len();
        if fetched.bytes > MAX_SCHEMA_BYTES {
            return Err(too_large());
        }

        let mut references = Vec::new();
        for ReferenceBody { name, subject, version } in body.references.unwrap_or_default() {
            let source = match fetched.by_version.get(&(subject.clone(), version)) {
                Some(source) => source.clone(),
                None => self.fetch_version(subject, version, fetched)?,
            };
            references.push(Reference { name, source });
            if references.len() > MAX_REFERENCES {
                return Err(too_many_references());
            }
        }
        Ok(Source { text: body.schema, references })
    }

    fn fetch_version(&self, subject: String, version: i32, fetched: &mut FetchedReferences) -> Result<Arc<Source>> {
        fetched.count += 1;
        if fetched.count > MAX_REFERENCES {
            return Err(too_many_references());
        }

        // A schema goes on referring to a version that has been deleted.
        let path = ["subjects", &subject, "versions", &version.to_string()];
        let request = Request { path: &path, query: Some("deleted=true"), body: None };
        let body = self.call(&request, &format!("lacks version {version} of {subject:?}, to which a schema refers"))?;
        let source = Arc::new(self.fetch_references(body, fetched)?);
        fetched.by_version.insert((subject, version), source.clone());
        Ok(source)
    }
}

// Writing.
impl Api {
    /// The id of a schema in a subject. With `registers`, the schema and its references are added if they are new.
    pub fn id_of(&self, subject: &str, schema_type: SchemaType, source: &Source, registers: bool) -> Result<u32> {
        if let Some(kept) = self.kept.as_ref().filter(|_| registers) {
            let mut kept = kept.lock();
            kept.push((schema_type, source.clone()));
            return Ok(LAST_ID - (kept.len() as u32 - 1));
        }

        // Each reference has the subject of its name, and needs the versions of its own references.
        let mut versions = HashMap::new();
        for Reference { name, source } in source.all_references() {
            let body = schema_body(schema_type, source, &versions);
            if registers {
                self.register(name, &body)?;
            }
            versions.insert(name.as_str(), self.look_up::<VersionBody>(name, &body)?.version);
        }

        let body = schema_body(schema_type, source, &versions);
        let IdBody { id } = if registers { self.register(subject, &body)? } else { self.look_up(subject, &body)? };
        Ok(id)
    }

    fn register(&self, subject: &str, body: &SchemaBody) -> Result<IdBody> {
        self.post(&["subjects", subject, "versions"], body, &format!("refuses the schema for {subject:?}"))
    }

    fn look_up<T: DeserializeOwned>(&self, subject: &str, body: &SchemaBody) -> Result<T> {
        let refusal = format!("does not have this schema in {subject:?}; register it, or set `auto.register.schemas`");
        self.post(&["subjects", subject], body, &refusal)
    }

    fn post<T: DeserializeOwned>(&self, path: &[&str], body: &SchemaBody, refusal: &str) -> Result<T> {
        let query = if self.normalizes { Some("normalize=true") } else { None };
        self.call(&Request { path, query, body: serde_json::to_vec(body).ok() }, refusal)
    }

    /// `refusal` says what it means if the registry's answer is no.
    fn call<T: DeserializeOwned>(&self, request: &Request, refusal: &str) -> Result<T> {
        let Response { origin, status, body } = self.http.send(request)?;
        if status.is_success() {
            return serde_json::from_slice(&body).map_err(|_| match body.len() {
                MAX_RESPONSE_BYTES => too_large(),
                _ => RegistryError::unavailable(format_args!("at {origin} gives an answer that is not a registry's")),
            });
        }

        let ErrorBody { error_code, message } = serde_json::from_slice(&body).unwrap_or_default();
        let said = quote(status, &message);
        let is_refusal = match status {
            StatusCode::NOT_FOUND => NOT_FOUND_CODES.contains(&error_code),
            StatusCode::CONFLICT | StatusCode::UNPROCESSABLE_ENTITY | StatusCode::PAYLOAD_TOO_LARGE => true,
            _ => false,
        };
        Err(match status {
            _ if is_refusal => RegistryError::refused(format_args!("{refusal} ({said})")),
            StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => {
                RegistryError::unavailable(format_args!("at {origin} refuses the credentials ({said})"))
            }
            _ => RegistryError::unavailable(format_args!("at {origin} fails ({said})")),
        })
    }
}

/// `versions` has that of each of the source's references.
fn schema_body(schema_type: SchemaType, source: &Source, versions: &HashMap<&str, i32>) -> SchemaBody {
    let type_name = match schema_type {
        // Old registries know only Avro, and not this field.
        SchemaType::Avro => None,
        SchemaType::Protobuf => Some("PROTOBUF".into()),
        SchemaType::Json => Some("JSON".into()),
    };
    let references = source.references.iter().filter_map(|Reference { name, .. }| {
        Some(ReferenceBody { name: name.clone(), subject: name.clone(), version: *versions.get(name.as_str())? })
    });
    let references = Some(Vec::from_iter(references)).filter(|references| !references.is_empty());
    SchemaBody { schema: source.text.clone(), schema_type: type_name, references, id: None }
}

/// The status, and what the registry says on one line.
fn quote(status: StatusCode, message: &str) -> String {
    let line = message.chars().take(MAX_QUOTED_CHARS).map(|c| if c.is_control() { ' ' } else { c });
    match String::from_iter(line).trim() {
        "" => format!("HTTP {}", status.as_u16()),
        line => format!("HTTP {}: {line}", status.as_u16()),
    }
}

fn too_large() -> RegistryError {
    RegistryError::refused(format_args!("has a schema of more than {MAX_SCHEMA_BYTES} bytes, with its references"))
}

fn too_many_references() -> RegistryError {
    RegistryError::refused(format_args!("has a schema with more than {MAX_REFERENCES} references, or a loop of them"))
}
