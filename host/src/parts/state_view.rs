//! Shows what a part has stored, by its layout alone. So it needs neither the manifest nor a host.

use super::aggregate;
use super::join::JoinView;
use super::partitioner::partition_of;
use super::state_item::StateItem;
use super::stream::StreamView;
use super::window::WindowView;
use crate::layout::{self, AGGREGATE_KIND, JOIN_KIND, STREAM_KIND, WINDOW_KIND, is_section_kind};
use crate::state::{Entry, Result, StateStore};

/// The entries of the store itself, which say what has expired.
const OWN_PREFIX: &[u8] = b"h";

/// One part's state, or what it has for one key.
pub struct StateView {
    kind: KindView,
    key: Option<String>,
}

enum KindView {
    Aggregate(aggregate::AggregateView),
    Join(JoinView),
    Stream(StreamView),
    Window(WindowView),
}

impl StateView {
    /// Gives none for a kind of part that this release does not know.
    pub fn new(part: &layout::Part, key: Option<&str>) -> Option<Self> {
        let kind_name = part.kind.as_deref()?;
        // An instance's id is stored in lower case.
        let key = key.map(|key| if kind_name == AGGREGATE_KIND { key.to_lowercase() } else { key.to_owned() });
        let wanted = key.as_deref();
        let kind = match kind_name {
            AGGREGATE_KIND => KindView::Aggregate(aggregate::AggregateView::new(wanted)),
            JOIN_KIND => KindView::Join(JoinView::new(part, wanted)?),
            STREAM_KIND => KindView::Stream(StreamView::new(wanted)),
            kind if is_section_kind(kind) => KindView::Stream(StreamView::new(wanted)),
            WINDOW_KIND => KindView::Window(WindowView::new(part, wanted)?),
            _ => return None,
        };
        Some(Self { kind, key })
    }

    /// The one partition that can have the key, if that is known. A guest may use any key in any partition.
    pub fn partition(&self, partitions: i32) -> Option<i32> {
        let key = self.key.as_ref().filter(|_| !matches!(self.kind, KindView::Stream(_)))?;
        Some(partition_of(key.as_bytes(), partitions))
    }

    /// Whether it needs the changelog's records with this key.
    pub fn needs(&self, key: &[u8]) -> bool {
        key.starts_with(OWN_PREFIX)
            || match &self.kind {
                KindView::Aggregate(view) => view.needs(key),
                KindView::Join(view) => view.needs(key),
                KindView::Stream(view) => view.needs(key),
                KindView::Window(view) => view.needs(key),
            }
    }

    /// What one of the entries that it needs has to show. `store` has the entry.
    pub fn items(&self, entry: Entry, store: &StateStore) -> Result<Vec<StateItem>> {
        if entry.key.starts_with(OWN_PREFIX) {
            return Ok(Vec::new());
        }
        Ok(match &self.kind {
            KindView::Aggregate(view) => Vec::from_iter(view.item(&entry)),
            KindView::Join(view) => view.items(entry, store)?,
            KindView::Stream(view) => Vec::from_iter(view.item(entry)?),
            KindView::Window(view) => vec![view.item(entry)?],
        })
    }
}
