//! A table as parts and guests see it.

use std::sync::Arc;

use bytes::Bytes;

use crate::message::SpanRef;
use crate::state::Result;

/// What a table has for one key.
pub struct Row {
    /// A JSON object that has been validated.
    pub json: Bytes,
    /// The span to which a lookup links.
    pub span: Option<SpanRef>,
}

/// The rows of one table. All workers of an application read the same.
pub trait Rows: Send + Sync {
    fn get(&self, key: &[u8]) -> Result<Option<Row>>;
}

/// An application's tables, by the names of their parts. Its clones share them.
#[derive(Clone, Default)]
pub struct OpenTables(Option<Arc<[NamedRows]>>);

type NamedRows = (String, Arc<dyn Rows>);

impl OpenTables {
    pub const NONE: &Self = &Self(None);

    pub fn find(&self, name: &str) -> Option<&Arc<dyn Rows>> {
        self.0.as_ref()?.iter().find(|(table, _)| table == name).map(|(_, rows)| rows)
    }
}

impl FromIterator<NamedRows> for OpenTables {
    fn from_iter<I: IntoIterator<Item = NamedRows>>(tables: I) -> Self {
        Self(Some(tables.into_iter().collect()))
    }
}
