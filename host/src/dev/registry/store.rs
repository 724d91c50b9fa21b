//! The registry's schemas, by id, by GUID and by the versions of subjects. Nothing is ever removed.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use uuid::Uuid;

use super::refusal::Refusal;

/// With this many versions in all subjects, or this many bytes of schemas, new ones are refused.
const MAX_VERSIONS: usize = 10_000;
const MAX_BYTES: usize = 32 << 20;
/// A schema may use this many others, directly or not.
const MAX_IMPORTS: usize = 200;
const MAX_SUBJECT_BYTES: usize = 1000;

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Language {
    #[default]
    Avro,
    Protobuf,
    Json,
}

#[derive(Clone, PartialEq, Eq, Hash, Deserialize, Serialize)]
pub struct Reference {
    name: String,
    subject: String,
    /// -1 in a request stands for the latest.
    version: i32,
}

/// The body of a request that registers a schema, or looks one up.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Submission {
    schema: String,
    schema_type: Option<Language>,
    references: Option<Vec<Reference>>,
    /// An id and a GUID may be chosen, as in Confluent's import mode. Some clients send 0 or -1 for no id.
    id: Option<i32>,
    guid: Option<String>,
}

/// What makes a schema the one it is, so that it has one id under all subjects.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Content {
    pub language: Language,
    pub text: Arc<str>,
    pub references: Vec<Reference>,
}

/// The text of a schema that another one uses, under the name by which it does.
pub struct Import {
    pub name: String,
    pub text: Arc<str>,
}

pub struct Schema {
    pub id: i32,
    pub guid: Uuid,
    pub content: Content,
    /// A Protobuf file's descriptor in base64, for `?format=serialized`.
    pub serialized: Option<String>,
    imports: Vec<Arc<Import>>,
}

/// A schema under a subject.
pub struct Version<'a> {
    pub number: usize,
    pub schema: &'a Schema,
}

/// Gives [`Schema::serialized`], or the reason why a text is no schema. Each import comes after those that it uses.
pub type Parser = fn(&Content, &[Arc<Import>]) -> Result<Option<String>, String>;

pub struct Store {
    parser: Parser,
    schemas: BTreeMap<i32, Schema>,
    ids_by_content: HashMap<Content, i32>,
    /// The ids of each subject's versions, oldest first.
    subjects: BTreeMap<String, Vec<i32>>,
    version_count: usize,
    bytes: usize,
}

// Finding schemas.
impl Store {
    pub fn subjects(&self) -> impl Iterator<Item = (&String, &Vec<i32>)> {
        self.subjects.iter()
    }

    /// The ids of a subject's versions, oldest first.
    pub fn ids(&self, subject: &str) -> Result<&[i32], Refusal> {
        self.subjects.get(subject).map(Vec::as_slice).ok_or_else(|| Refusal::NoSubject(subject.into()))
    }

    pub fn by_id(&self, id: i32) -> Result<&Schema, Refusal> {
        self.schemas.get(&id).ok_or(Refusal::NoSchema)
    }

    pub fn by_guid(&self, guid: Uuid) -> Result<&Schema, Refusal> {
        self.schemas.values().find(|schema| schema.guid == guid).ok_or(Refusal::NoSchema)
    }

    /// The version -1 is the latest.
    pub fn version(&self, subject: &str, version: i32) -> Result<Version<'_>, Refusal> {
        let ids = self.ids(subject)?;
        let number = match version {
            -1 => ids.len(),
            1.. => version as usize,
            _ => return Err(Refusal::InvalidVersion),
        };
        let id = ids.get(number - 1).ok_or(Refusal::NoVersion(number))?;
        Ok(Version { number, schema: &self.schemas[id] })
    }

    /// The version of a subject that has this schema.
    pub fn look_up(&self, subject: &str, submission: &Submission) -> Result<Version<'_>, Refusal> {
        let ids = self.ids(subject)?;
        let content = self.content_of(submission)?;
        let index = ids.iter().position(|id| self.schemas[id].content == content).ok_or(Refusal::NoSchema)?;
        Ok(Version { number: index + 1, schema: &self.schemas[&ids[index]] })
    }

    fn content_of(&self, submission: &Submission) -> Result<Content, Refusal> {
        let mut references = submission.references.clone().unwrap_or_default();
        for reference in &mut references {
            reference.version = self.referent(reference)?.number as i32;
        }
        // White space in JSON makes no other schema.
        let text = match serde_json::from_str::<Value>(&submission.schema) {
            Ok(json) => json.to_string().into(),
            Err(_) => submission.schema.as_str().into(),
        };
        Ok(Content { language: submission.schema_type.unwrap_or_default(), text, references })
    }

    fn referent(&self, Reference { subject, version, .. }: &Reference) -> Result<Version<'_>, Refusal> {
        let missing = |_| Refusal::InvalidSchema(format!("there is no version {version} of the subject '{subject}'"));
        self.version(subject, *version).map_err(missing)
    }
}

// Adding schemas.
impl Store {
    pub fn new(parser: Parser) -> Self {
        let (schemas, ids_by_content, subjects) = Default::default();
        Self { parser, schemas, ids_by_content, subjects, version_count: 0, bytes: 0 }
    }

    /// Makes the schema the subject's next version, unless it is one of its versions already.
    pub fn register(&mut self, subject: &str, submission: &Submission) -> Result<Version<'_>, Refusal> {
        if subject.len() > MAX_SUBJECT_BYTES || subject.contains(char::is_control) {
            return Err(Refusal::InvalidSubject);
        }
        if self.look_up(subject, submission).is_err() {
            if self.version_count >= MAX_VERSIONS || self.bytes >= MAX_BYTES {
                return Err(Refusal::NotPermitted("The registry of `weir dev` is full; start it again".into()));
            }
            let id = self.find_or_add(submission)?;
            self.subjects.entry(subject.into()).or_default().push(id);
            self.version_count += 1;
        }
        self.look_up(subject, submission)
    }

    fn find_or_add(&mut self, submission: &Submission) -> Result<i32, Refusal> {
        let content = self.content_of(submission)?;
        let chosen_id = submission.id.filter(|&id| id > 0);
        let id = chosen_id.or_else(|| self.ids_by_content.get(&content).copied()).unwrap_or_else(|| self.free_id());
        match self.schemas.get(&id) {
            Some(schema) if schema.content == content => return Ok(id),
            Some(_) => return Err(Refusal::NotPermitted(format!("Another schema has the id {id}"))),
            None => {}
        }

        let guid = match &submission.guid {
            Some(text) => text.parse().map_err(|_| Refusal::MalformedRequest("`guid` is no UUID".into()))?,
            None => Uuid::new_v4(),
        };
        let imports = self.imports_of(&content)?;
        let serialized = (self.parser)(&content, &imports).map_err(Refusal::InvalidSchema)?;

        let names = content.references.iter().map(|reference| reference.name.len() + reference.subject.len());
        self.bytes += content.text.len() + names.sum::<usize>();
        self.ids_by_content.entry(content.clone()).or_insert(id);
        self.schemas.insert(id, Schema { id, guid, content, serialized, imports });
        Ok(id)
    }

    fn free_id(&self) -> i32 {
        (1..).find(|id| !self.schemas.contains_key(id)).expect("the schemas are far fewer than the ids")
    }

    fn imports_of(&self, content: &Content) -> Result<Vec<Arc<Import>>, Refusal> {
        let too_many = || Refusal::InvalidSchema(format!("it uses more than {MAX_IMPORTS} other schemas"));
        if content.references.len() > MAX_IMPORTS {
            return Err(too_many());
        }

        let mut imports: Vec<Arc<Import>> = Vec::new();
        for reference in &content.references {
            let referent = self.referent(reference)?.schema;
            let direct = Arc::new(Import { name: reference.name.clone(), text: referent.content.text.clone() });
            for import in referent.imports.iter().chain([&direct]) {
                if imports.iter().all(|other| other.name != import.name) {
                    imports.push(import.clone());
                }
            }
            if imports.len() > MAX_IMPORTS {
                return Err(too_many());
            }
        }
        Ok(imports)
    }
}
