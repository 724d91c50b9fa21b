//! Follows the subschemas that apply to the same value, such as those of `$ref` and `allOf`.
//!
//! The validator recurses along such a chain for each level of a value, so the longest one decides how much stack it
//! needs. The same walk finds whether the schema is for objects.

use std::collections::{HashMap, HashSet};

use jsonschema::{Draft, Registry, Uri};
use serde_json::Value;

use super::documents::Documents;
use crate::schema::datum::TopLevel;
use crate::schema::source::InvalidSchema;

const MAX_CHAIN: usize = 64;

pub struct Survey {
    pub longest_chain: usize,
    pub top_level: TopLevel,
}

/// A subschema, with what its `$ref`s are relative to.
#[derive(Clone)]
struct Place<'r> {
    schema: &'r Value,
    base: Uri<String>,
    draft: Draft,
}

/// What is known of a subschema, along with those that apply to the same value.
#[derive(Clone, Copy)]
struct Measure {
    chain: usize,
    takes_objects: bool,
    takes_others: bool,
}

struct Surveyor<'r> {
    registry: &'r Registry<'r>,
    /// By the address of the subschema.
    measures: HashMap<*const Value, Measure>,
    /// The chain that is being followed.
    open: HashSet<*const Value>,
    waiting: Vec<Place<'r>>,
    /// A dynamic reference can lead to any of these, and so start one more chain.
    dynamic_anchors: usize,
}

pub fn survey<'r>(registry: &'r Registry<'r>, documents: &Documents) -> Result<Survey, InvalidSchema> {
    let mut surveyor =
        Surveyor { registry, measures: HashMap::new(), open: HashSet::new(), waiting: Vec::new(), dynamic_anchors: 0 };
    surveyor.waiting = documents.all().filter_map(|(uri, _)| surveyor.follow(uri, "#")).collect();

    let mut longest = 1;
    while let Some(place) = surveyor.waiting.pop() {
        longest = longest.max(surveyor.measure(&place)?.chain);
    }

    let root = surveyor.follow(&documents.base, "#").map(|root| surveyor.measure(&root)).transpose()?;
    let top_level = match root {
        Some(Measure { takes_objects: false, .. }) => TopLevel::Others,
        Some(Measure { takes_others: false, .. }) => TopLevel::Records,
        _ => TopLevel::Both,
    };
    Ok(Survey { longest_chain: longest * (1 + surveyor.dynamic_anchors), top_level })
}

impl<'r> Surveyor<'r> {
    fn measure(&mut self, place: &Place<'r>) -> Result<Measure, InvalidSchema> {
        let address = std::ptr::from_ref(place.schema);
        if let Some(&measure) = self.measures.get(&address) {
            return Ok(measure);
        }
        if !self.open.insert(address) {
            return Err(InvalidSchema::new("a `$ref` leads back to itself, with no field or element in between"));
        }
        if self.open.len() > MAX_CHAIN {
            return Err(too_long());
        }
        let measure = self.measure_anew(place)?;
        if measure.chain > MAX_CHAIN {
            return Err(too_long());
        }
        self.open.remove(&address);
        self.measures.insert(address, measure);

        let is_anchor = |keyword| place.schema.get(keyword).is_some();
        self.dynamic_anchors += usize::from(is_anchor("$dynamicAnchor") || is_anchor("$recursiveAnchor"));
        for schema in place.draft.subresources_of(place.schema) {
            self.waiting.push(self.enter(place, schema));
        }
        Ok(measure)
    }

    fn measure_anew(&mut self, place: &Place<'r>) -> Result<Measure, InvalidSchema> {
        let mut own = Measure { chain: 1, takes_objects: true, takes_others: true };
        for (keyword, value) in place.schema.as_object().into_iter().flatten() {
            let inner = self.applied(place, keyword, value);
            let inner: Vec<_> = inner.iter().map(|place| self.measure(place)).collect::<Result<_, _>>()?;
            own.chain = inner.iter().map(|measure| measure.chain + 1).fold(own.chain, usize::max);

            let listed = || value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter();
            let (objects, others) = match keyword.as_str() {
                "type" => (listed().any(|name| name == "object"), listed().any(|name| name != "object")),
                "enum" => (listed().any(Value::is_object), !listed().all(Value::is_object)),
                "const" => (value.is_object(), !value.is_object()),
                "$ref" | "allOf" => (inner.iter().all(|it| it.takes_objects), inner.iter().all(|it| it.takes_others)),
                "anyOf" | "oneOf" => (inner.iter().any(|it| it.takes_objects), inner.iter().any(|it| it.takes_others)),
                _ => (true, true),
            };
            own.takes_objects &= objects;
            own.takes_others &= others;
        }
        Ok(own)
    }

    /// The subschemas that a keyword applies to the value itself.
    fn applied(&self, place: &Place<'r>, keyword: &str, value: &'r Value) -> Vec<Place<'r>> {
        let enter = |schema| self.enter(place, schema);
        match (keyword, value) {
            ("$ref" | "$dynamicRef" | "$recursiveRef", Value::String(target)) => {
                self.follow(&place.base, target).into_iter().collect()
            }
            ("allOf" | "anyOf" | "oneOf", Value::Array(schemas)) => schemas.iter().map(enter).collect(),
            ("dependencies" | "dependentSchemas", Value::Object(named)) => named.values().map(enter).collect(),
            ("not" | "if" | "then" | "else", schema) => vec![enter(schema)],
            _ => Vec::new(),
        }
    }

    /// A `$ref` that leads nowhere is the compiler's to report.
    fn follow(&self, base: &Uri<String>, target: &str) -> Option<Place<'r>> {
        let (schema, resolver, draft) = self.registry.resolver(base.clone()).lookup(target).ok()?.into_inner();
        Some(Place { schema, base: Uri::clone(&resolver.base_uri()), draft })
    }

    fn enter(&self, outer: &Place<'r>, schema: &'r Value) -> Place<'r> {
        let draft = outer.draft.detect(schema);
        let resolver = self.registry.resolver(outer.base.clone()).in_subresource(draft.create_resource_ref(schema));
        let base = resolver.map_or_else(|_| outer.base.clone(), |resolver| Uri::clone(&resolver.base_uri()));
        Place { schema, base, draft }
    }
}

fn too_long() -> InvalidSchema {
    InvalidSchema::new(format_args!(
        "more than {MAX_CHAIN} schemas lead to each other with no field or element in between"
    ))
}
