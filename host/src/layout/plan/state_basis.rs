//! Refuses to use a state under another meaning than the one that it was built with.

use crate::layout::model::{
    AGGREGATE_KIND, InputSources, JOIN_KIND, PREPROCESSOR_KIND, StateBasis, UNIQUE_KIND, WINDOW_KIND, is_section_kind,
};
use crate::manifest::STAGE_COUNT;

/// Fails with advice if the part `name` cannot go on with a state that was built from `old`.
pub fn check_same_basis(name: &str, old: &StateBasis, new: &StateBasis) -> Result<(), String> {
    let Some(change) = describe_change(old, new) else { return Ok(()) };
    let place = match new.kind.as_deref() {
        Some(UNIQUE_KIND) => "on the aggregate, with `bootstrap: true` to keep its instances, for the map",
        Some(kind) if is_section_kind(kind) => "beside the stage",
        _ => "on it",
    };
    Err(format!(
        "`{name}` changes {change}, which its state does not fit; \
         undo that, or write a new `stateVersion` {place} to start empty"
    ))
}

/// Names the first difference that matters. A basis of unknown kind differs from none.
fn describe_change(old: &StateBasis, new: &StateBasis) -> Option<String> {
    let old_kind = old.kind.as_deref()?;
    let new_kind = new.kind.as_deref()?;
    if old_kind != new_kind {
        return Some(format!("its `type` from {old_kind} to {new_kind}"));
    }
    if old.keying != new.keying {
        let field = keying_field(new_kind);
        return Some(format!("`{field}` from {} to {}", describe_keying(old), describe_keying(new)));
    }
    let is_compared = |field: &&String| match new_kind {
        // Each of its stages has a state of its own, so one may come or go.
        PREPROCESSOR_KIND => old.shape.contains_key(*field) && new.shape.contains_key(*field),
        // These are known by their order. If their number changes too, the messages that wait may be another's.
        "$delay" | "$per" => *field != STAGE_COUNT && old.shape.get(STAGE_COUNT) != new.shape.get(STAGE_COUNT),
        _ => true,
    };
    let mut fields = old.shape.keys().chain(new.shape.keys()).filter(is_compared);
    if let Some(field) = fields.find(|&it| old.shape.get(it) != new.shape.get(it)) {
        let unwritten = if new_kind == JOIN_KIND { "inner" } else { "none" };
        let [from, to] = [old, new].map(|basis| basis.shape.get(field).map_or(unwritten, String::as_str));
        return Some(format!("`{field}` from {from} to {to}"));
    }
    if has_switched_sides(old, new) {
        return Some("an input between `left` and `right`".into());
    }
    let topic = topic_with_other_keys(old, new)?;
    let format_in = |basis: &StateBasis| basis.key_formats.get(topic).cloned().unwrap_or("none".into());
    Some(format!("the `keyFormat` of `{topic}` from {} to {}", format_in(old), format_in(new)))
}

/// A topic that leads to the state in both, and whose keys are decoded in another way.
fn topic_with_other_keys<'a>(old: &'a StateBasis, new: &'a StateBasis) -> Option<&'a String> {
    let mut topics = old.key_formats.keys().chain(new.key_formats.keys());
    topics
        .find(|&topic| old.reads(topic) && new.reads(topic) && old.key_formats.get(topic) != new.key_formats.get(topic))
}

/// The manifest's field that holds the keying of a part of this kind.
fn keying_field(kind: &str) -> &'static str {
    match kind {
        JOIN_KIND => "on",
        WINDOW_KIND => "by",
        AGGREGATE_KIND => "aggregateType",
        UNIQUE_KIND => UNIQUE_KIND,
        "$group" => "_id",
        "$bucket" => "groupBy",
        "$deduplicate" => "expression",
        _ => "keyBy",
    }
}

fn describe_keying(basis: &StateBasis) -> String {
    if basis.keying.is_empty() { "none".into() } else { basis.keying.join(" and ") }
}

/// Whether one side of a join now reads what the other side did.
fn has_switched_sides(old: &StateBasis, new: &StateBasis) -> bool {
    let [old_left, old_right] = &old.inputs[..] else { return false };
    let [new_left, new_right] = &new.inputs[..] else { return false };
    reads_other_side(new_left, old_left, old_right) || reads_other_side(new_right, old_right, old_left)
}

fn reads_other_side(new: &InputSources, old_same_side: &InputSources, old_other_side: &InputSources) -> bool {
    let has_its_input = new.input != old_same_side.input && new.input == old_other_side.input;
    let has_its_topics = new.topics != old_same_side.topics && new.topics == old_other_side.topics;
    has_its_input || has_its_topics
}
