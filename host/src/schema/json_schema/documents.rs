//! A schema and its references as JSON, each under a URI. Nothing is ever fetched.

use std::collections::HashMap;

use jsonschema::{Draft, ReferencingError, Registry, Uri, uri};
use serde_json::{Map, Value};

use super::budget;
use super::size::Size;
use crate::schema::source::{InvalidSchema, Source, parse_json};

/// The URI of a schema that has no absolute `$id`.
const DEFAULT_BASE: &str = "schema:///";

pub struct Documents {
    pub root: Value,
    pub base: Uri<String>,
    /// The draft of the schema, and of each reference that names none.
    pub draft: Draft,
    pub references: Vec<(Uri<String>, Value)>,
    /// How large each compiled pattern may be.
    pub bytes_per_pattern: usize,
}

impl Documents {
    pub fn read(source: &Source) -> Result<Self, InvalidSchema> {
        let mut root = parse(&source.text)?;
        let draft = Draft::Draft7.detect(&root);
        let base = base_of(&root);

        let mut references: Vec<(Uri<String>, Value)> = Vec::new();
        let mut uris = HashMap::new();
        for (index, reference) in source.all_references().into_iter().enumerate() {
            let name = reference.name.as_str();
            let document = parse(&reference.source.text)
                .map_err(|error| InvalidSchema::new(format_args!("in `{name}`: {error}")))?;
            // A name may be no URI, or give the same one as another, as `../a.json` and `a.json` can.
            let is_free = |uri: &Uri<String>| *uri != base && references.iter().all(|(other, _)| other != uri);
            let uri =
                resolve(&base, name).filter(is_free).unwrap_or_else(|| fixed_uri(&format!("reference:///{index}")));
            uris.insert(name, uri.to_string());
            references.push((uri, document));
        }

        let mut size = Size::default();
        size.add(&root, 0)?;
        for (uri, document) in &references {
            size.add(document, uri.as_str().len())?;
        }
        let bytes_per_pattern = size.bytes_per_pattern();

        for document in references.iter_mut().map(|(_, document)| document).chain([&mut root]) {
            for_each_schema(document, &mut |schema| {
                budget::add_meter(schema);
                // A registry knows a reference by the text of the `$ref`, whatever the `$id` around it is.
                if let Some(Value::String(target)) = schema.get_mut("$ref")
                    && let Some(uri) = uris.get(without_fragment(target))
                {
                    target.replace_range(..without_fragment(target).len(), uri);
                }
            });
        }
        Ok(Self { root, base, draft, references, bytes_per_pattern })
    }

    pub fn all(&self) -> impl Iterator<Item = (&Uri<String>, &Value)> {
        self.references.iter().map(|(uri, document)| (uri, document)).chain([(&self.base, &self.root)])
    }

    pub fn registry(&self) -> Result<Registry<'static>, InvalidSchema> {
        let resources =
            self.all().map(|(uri, json)| (uri.as_str(), self.draft.detect(json).create_resource(json.clone())));
        let registry = Registry::new().draft(self.draft).extend(resources).and_then(|builder| builder.prepare());
        registry.map_err(|error| match error {
            ReferencingError::Unretrievable { uri, .. } => {
                let name = uri.strip_prefix(DEFAULT_BASE).unwrap_or(&uri);
                InvalidSchema::new(format_args!("a `$ref` names `{name}`, which is not among its references"))
            }
            error => InvalidSchema::new(error),
        })
    }
}

pub fn imports(text: &str) -> Result<Vec<String>, InvalidSchema> {
    let mut root = parse(text)?;
    let base = base_of(&root);
    let id_keyword = Draft::Draft7.detect(&root).id_keyword();

    let mut own = vec![Some(base.clone())];
    let mut names = Vec::new();
    for_each_schema(&mut root, &mut |schema| {
        let text_of = |keyword| schema.get(keyword).and_then(Value::as_str).map(without_fragment);
        own.extend(text_of(id_keyword).and_then(|id| resolve(&base, id)).map(Some));
        names.extend(text_of("$ref").map(str::to_owned));
    });

    names.sort();
    names.dedup();
    let is_meta_schema = |name: &str| Draft::from_schema_uri(name) != Draft::Unknown;
    names.retain(|name| !name.is_empty() && !is_meta_schema(name) && !own.contains(&resolve(&base, name)));
    Ok(names)
}

fn parse(text: &str) -> Result<Value, InvalidSchema> {
    let mut document = parse_json(text)?;
    // A draft that is not known counts as none.
    if Draft::Draft7.detect(&document) == Draft::Unknown
        && let Some(schema) = document.as_object_mut()
    {
        schema.shift_remove("$schema");
    }
    Ok(document)
}

fn base_of(root: &Value) -> Uri<String> {
    let default = fixed_uri(DEFAULT_BASE);
    let id = root.get(Draft::Draft7.detect(root).id_keyword()).and_then(Value::as_str);
    id.and_then(|id| resolve(&default, id)).unwrap_or(default)
}

fn fixed_uri(text: &str) -> Uri<String> {
    uri::from_str(text).expect("it is a URI")
}

fn resolve(base: &Uri<String>, name: &str) -> Option<Uri<String>> {
    uri::resolve_against(&base.borrow(), without_fragment(name)).ok()
}

fn without_fragment(target: &str) -> &str {
    target.split_once('#').map_or(target, |(document, _)| document)
}

/// Goes into unknown keywords too, since a `$ref` can point there. serde_json has limited the depth.
fn for_each_schema(json: &mut Value, visit: &mut impl FnMut(&mut Map<String, Value>)) {
    match json {
        Value::Array(schemas) => schemas.iter_mut().for_each(|schema| for_each_schema(schema, visit)),
        Value::Object(schema) => {
            visit(schema);
            for (keyword, value) in schema {
                match (keyword.as_str(), value) {
                    ("const" | "enum" | "default" | "examples" | "dependentRequired", _) => {}
                    (
                        "properties" | "patternProperties" | "definitions" | "$defs" | "dependencies"
                        | "dependentSchemas",
                        Value::Object(named),
                    ) => named.values_mut().for_each(|schema| for_each_schema(schema, visit)),
                    (_, value) => for_each_schema(value, visit),
                }
            }
        }
        _ => {}
    }
}
