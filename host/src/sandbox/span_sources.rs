//! Lets the converter's spans of one service and scope share one copy of them.

use std::sync::Arc;

use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::resource::v1::Resource;

use super::wit::Attribute;
use crate::telemetry::otlp::{SpanSource, attribute};

const MAX_SOURCES: usize = 128;

/// The resources and scopes that a guest instance has lately emitted spans for, oldest first.
#[derive(Default)]
pub struct SpanSources {
    known: Vec<KnownSource>,
}

/// A source, with its resource's attributes in the form in which the guest gives them.
struct KnownSource {
    resource: Vec<Attribute>,
    source: Arc<SpanSource>,
}

impl SpanSources {
    /// Finds the source, or makes and remembers it.
    pub fn intern(&mut self, resource: Vec<Attribute>, scope_name: String, scope_version: String) -> Arc<SpanSource> {
        for known in self.known.iter().rev() {
            let scope = &known.source.scope;
            if known.resource == resource && scope.name == scope_name && scope.version == scope_version {
                return known.source.clone();
            }
        }

        let attributes = resource.iter().map(|given| attribute(given.name.clone(), given.value.clone().into()));
        let scope = InstrumentationScope { name: scope_name, version: scope_version, ..Default::default() };
        let otlp_resource = Resource { attributes: attributes.collect(), ..Default::default() };
        let source = Arc::new(SpanSource { resource: otlp_resource, scope });

        if self.known.len() == MAX_SOURCES {
            self.known.remove(0);
        }
        self.known.push(KnownSource { resource, source: source.clone() });
        source
    }
}
