//! Entries that weir does not know. A near miss of a known one is refused, since its default would apply in silence.

use std::collections::BTreeSet;

use super::{ENTRIES, admin, limits, otlp, tracing};
use crate::document::{Invalid, Node, Result, suggestion};

/// What JSON Streams reads and weir has no use for.
const FOREIGN_ENTRIES: &[&str] = &["contextPath", "mongodb", "plugins"];

const SECTIONS: [(&str, &[&str]); 5] = [
    ("admin", admin::ENTRIES),
    ("autoscaling", &["lagPerInstance"]),
    ("converter", tracing::CONVERTER_ENTRIES),
    ("limits", limits::ENTRIES),
    ("otlp", otlp::ENTRIES),
];

/// Gives the warnings. `substituted` has the paths that substitutions read: such an entry is there on purpose.
pub(super) fn check(root: &Node, substituted: &BTreeSet<String>) -> Result<Vec<Invalid>> {
    let is_substituted = |path: &str| {
        substituted
            .iter()
            .any(|used| used.strip_prefix(path).is_some_and(|rest| rest.is_empty() || rest.starts_with('.')))
    };
    let (mut warnings, mut foreign) = (Vec::new(), Vec::new());
    let mut judge = |path: &str, node: &Node, near: Option<String>, advice: &str| match near {
        Some(near) if !is_substituted(path) => Err(node.invalid(format_args!("unknown field `{path}`{near}"))),
        _ => {
            warnings.push(node.invalid(format_args!("unknown field `{path}`{advice}")));
            Ok(())
        }
    };
    for (name, node) in root.entries()? {
        if FOREIGN_ENTRIES.contains(&name.as_str()) {
            foreign.push((format!("`{name}`"), node));
        } else if !ENTRIES.contains(&name.as_str()) {
            // It is often just a helper for substitutions, so its warning stays short.
            judge(name, node, near_miss(name, node, ENTRIES), "")?;
        }
    }
    for (section, known) in SECTIONS {
        for (name, node) in members(root.find(section)).iter().filter(|(name, _)| !known.contains(&name.as_str())) {
            let advice = format!("; known here: {}", known.join(", "));
            judge(&format!("{section}.{name}"), node, near_miss(name, node, known), &advice)?;
        }
    }
    for (application, own) in members(root.find("applications")) {
        // Any other entry here is a parameter, and `limit` is a fine name for one.
        let has_limits = |node: &Node| limits::APPLICATION_ENTRIES.iter().any(|limit| node.find(limit).is_some());
        for (name, node) in members(Some(own)).iter().filter(|(name, node)| name != "limits" && has_limits(node)) {
            if let near @ Some(_) = suggestion(name, ["limits"]) {
                judge(&format!("applications.{application}.{name}"), node, near, "")?;
            }
        }
    }
    if let Some((_, first)) = foreign.first() {
        let mut names: Vec<_> = foreign.iter().map(|(name, _)| name.as_str()).collect();
        names.sort_unstable();
        warnings.push(first.invalid(format_args!("weir has no use for {}", names.join(", "))));
    }
    Ok(warnings)
}

/// Anything but an object has none.
fn members(node: Option<&Node>) -> &[(String, Node)] {
    node.and_then(|node| node.entries().ok()).unwrap_or_default()
}

/// The advice for an entry that is close to a known one, also by way of a dot, as `trace.redact` is.
fn near_miss(name: &str, node: &Node, known: &[&str]) -> Option<String> {
    let dotted = members(Some(node)).iter().map(|(inner, _)| format!("{name}{inner}"));
    dotted.chain([name.to_owned()]).find_map(|name| suggestion(&name, known.iter().copied()))
}

#[cfg(test)]
mod tests {
    use crate::config::tests::load;

    #[test]
    fn a_near_miss_of_a_known_entry_is_refused() {
        for (entry, name, meant) in [
            ("enviroment = prod", "enviroment", "environment"),
            ("traceRedcat += card", "traceRedcat", "traceRedact"),
            ("trace.redact = [card]", "trace", "traceRedact"),
            ("LOG_LEVEL = FINE", "LOG_LEVEL", "logLevel"),
            ("otlp.grcp = z", "otlp.grcp", "grpc"),
            ("admin.tokn = z", "admin.tokn", "token"),
            ("limits.memroy = 1MiB", "limits.memroy", "memory"),
            ("converter.enable = false", "converter.enable", "enabled"),
            ("applications.a.limit.memory = 1MiB", "applications.a.limit", "limits"),
        ] {
            let error = load(&format!("\n{entry}"), &[]).err();
            assert_eq!(error, Some(format!("2: unknown field `{name}`; did you mean `{meant}`?")));
        }
    }

    #[test]
    fn a_helper_and_a_foreign_entry_only_get_a_warning() {
        let text = "mongodb.uri = x\nplugins = y\napplication.name = n\nnamespace = ${application.name}\nplugin = z\n\
                    admin.colour = red\napplications.a.limit = 5";
        let warnings = load(text, &[]).unwrap().warnings;
        assert_eq!(
            Vec::from_iter(warnings.iter().map(|warning| (warning.at.line, warning.message.as_str()))),
            [
                (3, "unknown field `application`"),
                (5, "unknown field `plugin`"),
                (6, "unknown field `admin.colour`; known here: listen, token"),
                (1, "weir has no use for `mongodb`, `plugins`"),
            ]
        );
    }
}
