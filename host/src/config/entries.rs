//! The entries that a config may have, and what becomes of any other.
//!
//! A near miss of a known entry is refused, since that entry's default would apply in silence. The rest get a warning.

use std::collections::BTreeSet;

use super::{admin, budgets, converter, limits, otlp};
use crate::document::{Invalid, Node, Result, suggestion};

pub const TOP_LEVEL: &[&str] = &[
    "admin",
    "applications",
    "autoscaling",
    "backgroundInterval",
    "converter",
    "dataDirectory",
    "environment",
    "groupIdSuffix",
    "kafka",
    "limits",
    "log",
    "logFormat",
    "logLevel",
    "namespace",
    "otlp",
    "probation",
    "serialisation",
    "shared",
    "shutdownGrace",
    "team",
    "teams",
    "traceContext",
    "traceDetail",
    "traceRedact",
    "traceSamplePercentage",
    "traceSampler",
    "tracesTopic",
];

/// The entries that JSON Streams reads and weir has no use for.
const JSON_STREAMS_ONLY: &[&str] = &["contextPath", "mongodb", "plugins"];

/// The objects that have a fixed set of entries, each with that set.
fn sections() -> [(&'static str, Vec<&'static str>); 5] {
    [
        ("admin", admin::ENTRIES.into()),
        ("autoscaling", vec!["lagPerInstance"]),
        ("converter", converter::ENTRIES.into()),
        ("limits", [limits::ENTRIES, budgets::ENTRIES, &["hostMemory"]].concat()),
        ("otlp", otlp::ENTRIES.into()),
    ]
}

/// Refuses a near miss, or else gives the warnings. `substituted` has the paths that substitutions read.
pub fn check(root: &Node, substituted: &BTreeSet<String>) -> Result<Vec<Invalid>> {
    let mut checker = Checker { substituted, warnings: Vec::new() };
    checker.check_top_level(root)?;
    checker.check_sections(root)?;
    checker.check_applications(root)?;
    checker.warnings.extend(json_streams_warning(root));
    Ok(checker.warnings)
}

/// Goes through a config, and gathers the warnings about its unknown entries.
struct Checker<'a> {
    substituted: &'a BTreeSet<String>,
    warnings: Vec<Invalid>,
}

impl Checker<'_> {
    fn check_top_level(&mut self, root: &Node) -> Result<()> {
        for (name, node) in root.entries()? {
            if TOP_LEVEL.contains(&name.as_str()) || JSON_STREAMS_ONLY.contains(&name.as_str()) {
                continue;
            }
            self.refuse_near_miss(name, node, near_miss(name, node, TOP_LEVEL))?;
            // It is often just a helper for substitutions, so its warning stays short.
            self.warnings.push(unknown_field(name, node, ""));
        }
        Ok(())
    }

    fn check_sections(&mut self, root: &Node) -> Result<()> {
        for (section_name, known) in sections() {
            let Some(section) = root.find(section_name) else { continue };
            for (name, node) in members(section) {
                if known.contains(&name.as_str()) {
                    continue;
                }
                let path = format!("{section_name}.{name}");
                self.refuse_near_miss(&path, node, near_miss(name, node, &known))?;
                self.warnings.push(unknown_field(&path, node, &format!("; known here: {}", known.join(", "))));
            }
        }
        Ok(())
    }

    /// Looks for a misspelt `limits`. Any other entry of an application is a parameter.
    fn check_applications(&mut self, root: &Node) -> Result<()> {
        let Some(applications) = root.find("applications") else { return Ok(()) };
        for (application, settings) in members(applications) {
            for (name, node) in members(settings) {
                // `limit` is a fine name for a parameter, so the name alone does not decide.
                let holds_limits = limits::APPLICATION_ENTRIES.iter().any(|limit| node.find(limit).is_some());
                if name == "limits" || !holds_limits {
                    continue;
                }
                let Some(advice) = suggestion(name, ["limits"]) else { continue };
                let path = format!("applications.{application}.{name}");
                self.refuse_near_miss(&path, node, Some(advice))?;
                self.warnings.push(unknown_field(&path, node, ""));
            }
        }
        Ok(())
    }

    /// An entry that a substitution reads is there on purpose, however close its name is to a known one.
    fn refuse_near_miss(&self, path: &str, node: &Node, advice: Option<String>) -> Result<()> {
        match advice {
            Some(advice) if !self.is_substituted(path) => Err(unknown_field(path, node, &advice)),
            _ => Ok(()),
        }
    }

    /// Whether a substitution reads this path, or one below it.
    fn is_substituted(&self, path: &str) -> bool {
        let below = format!("{path}.");
        self.substituted.iter().any(|read| read == path || read.starts_with(&below))
    }
}

fn unknown_field(path: &str, node: &Node, advice: &str) -> Invalid {
    node.invalid(format_args!("unknown field `{path}`{advice}"))
}

/// One warning for all the entries that only JSON Streams reads, at the first of them.
fn json_streams_warning(root: &Node) -> Option<Invalid> {
    let unused: Vec<_> = members(root).iter().filter(|(name, _)| JSON_STREAMS_ONLY.contains(&name.as_str())).collect();
    let (_, first) = unused.first()?;

    let mut names: Vec<_> = unused.iter().map(|(name, _)| format!("`{name}`")).collect();
    names.sort_unstable();
    Some(first.invalid(format_args!("weir has no use for {}", names.join(", "))))
}

/// An object's fields. Any other value has none.
fn members(node: &Node) -> &[(String, Node)] {
    node.entries().unwrap_or_default()
}

/// The advice for an entry that is close to a known one, also by way of a dot, as `trace.redact` is.
fn near_miss(name: &str, node: &Node, known: &[&str]) -> Option<String> {
    let without_dot = members(node).iter().map(|(inner, _)| format!("{name}{inner}"));
    without_dot.chain([name.to_owned()]).find_map(|spelling| suggestion(&spelling, known.iter().copied()))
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
