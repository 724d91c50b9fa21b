//! `applications.<name>.*`: the two settings that one application can have. Any other entry there is a parameter.

use std::collections::BTreeMap;

use super::tracing::read_percentage;
use super::{admin, entries};
use crate::document::{Fields, Node, Result, suggestion};

const SAMPLE_PERCENTAGE: &str = "traceSamplePercentage";
/// Entries of the host whose names are everyday words, and so are likely names for a parameter.
const EVERYDAY_NAMES: [&str; 6] = ["applications", "environment", "namespace", "shared", "team", "teams"];

/// Each application's own `traceSamplePercentage`. It refuses the host's other entries, which would have no effect.
pub(super) fn read_percentages(section: Option<&Node>) -> Result<BTreeMap<String, u8>> {
    let mut percentages = BTreeMap::new();
    for (application, settings) in section.map(Node::entries).transpose()?.unwrap_or_default() {
        let Ok(fields) = Fields::lenient(settings) else { continue };
        for (path, node) in settings.leaves() {
            check_entry(application, &path, node)?;
        }
        if let Some(percentage) = fields.optional(SAMPLE_PERCENTAGE, read_percentage)? {
            percentages.insert(application.clone(), percentage);
        }
    }
    Ok(percentages)
}

fn check_entry(application: &str, path: &str, node: &Node) -> Result<()> {
    let (name, below) = path.split_once('.').unwrap_or((path, ""));
    let advice = match name {
        "limits" | SAMPLE_PERCENTAGE => return Ok(()),
        _ if EVERYDAY_NAMES.contains(&name) => return Ok(()),
        "admin" if !admin::ENTRIES.contains(&below) => return Ok(()),
        "log" | "logLevel" => format!("; write log.{application}, or use `weir debug`"),
        "kafka" => "; a team can have its own, under teams.<team>.kafka".into(),
        _ if entries::TOP_LEVEL.contains(&name) => String::new(),
        _ => match suggestion(name, [SAMPLE_PERCENTAGE]) {
            Some(advice) => advice,
            None => return Ok(()),
        },
    };
    Err(node.invalid(format_args!(
        "`applications.{application}.{path}` looks like one of the host's entries, and has no effect on one \
         application{advice}. If it is a `config:` parameter, give it another name"
    )))
}
