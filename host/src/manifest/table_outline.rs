//! The manifest of one table alone, by which a command can read its rows without the application's files.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::model::{Kind, Manifest};
use super::topics::{DataFormat, TopicSpec};

impl Manifest {
    /// By the parts' names. That of a table whose records cannot be read without a schema file is `null`.
    pub fn table_outlines(&self) -> BTreeMap<String, Value> {
        let outlines = self.parts.iter().filter_map(|part| {
            let Kind::Table(table) = &part.kind else { return None };
            let spec = self.topics.iter().find(|spec| spec.name == table.topic);
            let outline = spec.map_or(Some(Map::new()), formats_of).map(|formats| {
                let on = table.on.as_ref().map(ToString::to_string);
                let topics = Map::from_iter((!formats.is_empty()).then(|| (table.topic.clone(), formats.into())));
                json!({
                    "application": self.name,
                    "version": "1",
                    "topics": topics,
                    "parts": [
                        { "type": "table", "name": part.name, "fromTopic": table.topic, "on": on },
                        // A manifest with only tables is refused.
                        { "type": "stream", "name": if part.name == "p" { "q" } else { "p" }, "fromTopic": "unused" },
                    ],
                })
            });
            Some((part.name.clone(), outline.unwrap_or_default()))
        });
        outlines.collect()
    }
}

fn formats_of(spec: &TopicSpec) -> Option<Map<String, Value>> {
    let mut formats = Map::new();
    for (field, format) in [("keyFormat", &spec.key), ("format", &spec.value)] {
        let Some(format) = format.as_ref().map(|format| format.format) else { continue };
        if matches!(format, DataFormat::Schema(_)) && !spec.is_framed {
            return None;
        }
        formats.insert(field.into(), format.name().into());
    }
    Some(formats)
}
