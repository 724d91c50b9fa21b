//! Plans the change from one layout to another.

use std::collections::{BTreeMap, BTreeSet};

use super::{Layout, Part, Retired, State, StateBasis};

#[derive(Clone, Debug, PartialEq)]
pub enum Change {
    /// The graph stays, so the new parts can take over between two batches.
    Swap,
    /// Every host stops, and starts again with `layout`.
    Restart {
        /// The endings of the topics whose records the old version must process first.
        drain: Vec<String>,
        layout: Layout,
    },
    /// With the cause, and what to write instead.
    Refuse(String),
}

impl std::fmt::Display for Change {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Swap => f.write_str("swap"),
            Self::Restart { drain, .. } if drain.is_empty() => f.write_str("restart"),
            Self::Restart { drain, .. } => write!(f, "drain {}, then restart", drain.join(", ")),
            Self::Refuse(reason) => write!(f, "refuse: {reason}"),
        }
    }
}

/// `old` is what is stored, and `new` what a manifest declares.
pub fn plan_change(old: &Layout, new: &Layout) -> Change {
    let planner = Planner::new(old, new);
    match planner.next_layout() {
        Err(reason) => Change::Refuse(reason),
        Ok(layout) if layout.has_graph_of(old) => Change::Swap,
        Ok(mut layout) => {
            let is_changed =
                |name: &&String| !layout.parts.get(*name).is_some_and(|new| takes_same(&old.parts[*name], new));
            let drain = old.topics_on_the_way(old.parts.keys().filter(is_changed).map(String::as_str));
            let kept = BTreeSet::from_iter(layout.topics_on_the_way(layout.parts.keys().map(String::as_str)));
            layout.former_topics = drain.iter().filter(|topic| !kept.contains(*topic)).cloned().collect();
            Change::Restart { drain, layout }
        }
    }
}

/// Whether what is on its way to the old part means the same to the new one.
fn takes_same(old: &Part, new: &Part) -> bool {
    (&old.kind, &old.keying, &old.inputs, &old.state) == (&new.kind, &new.keying, &new.inputs, &new.state)
}

struct Planner<'a> {
    old: &'a Layout,
    new: &'a Layout,
    /// For each new part that goes on from an old one, the old one's name.
    predecessors: BTreeMap<&'a str, &'a str>,
}

impl<'a> Planner<'a> {
    fn new(old: &'a Layout, new: &'a Layout) -> Self {
        let mut predecessors = BTreeMap::new();
        let mut free: BTreeSet<_> = old.parts.keys().map(String::as_str).collect();
        // What the manifest says goes first, then an equal name, then a name that the old part once had.
        for round in 0..3 {
            for (name, part) in &new.parts {
                let candidate = match round {
                    0 => part.renamed_from.as_deref(),
                    1 => Some(name.as_str()),
                    _ => old.current_name(name),
                };
                if !predecessors.contains_key(name.as_str()) {
                    predecessors.extend(candidate.and_then(|old| free.take(old)).map(|old| (name.as_str(), old)));
                }
            }
        }
        Self { old, new, predecessors }
    }

    fn next_layout(&self) -> Result<Layout, String> {
        let (mut parts, mut owners) = (BTreeMap::new(), BTreeMap::new());
        for (name, part) in &self.new.parts {
            let state = part.state.as_ref().map(|declared| self.state_for(name, part, declared)).transpose()?;
            if let Some(other) = state.as_ref().and_then(|state| owners.insert(state.name.clone(), name)) {
                return Err(format!(
                    "`{name}` and `{other}` would have one changelog, since one had the other's name; \
                     give the new one a `stateVersion`"
                ));
            }
            let former_names = self.former_names(name);
            parts.insert(name.clone(), Part { state, former_names, renamed_from: None, ..part.clone() });
        }
        Ok(Layout {
            generation: self.old.generation.saturating_add(1),
            parts,
            retired: self.retired(|state| !owners.contains_key(&state.name)),
            former_group: self.old.group.clone(),
            ..self.new.clone()
        })
    }

    fn former_names(&self, name: &str) -> BTreeSet<String> {
        let old = self.predecessors.get(name).copied();
        let earlier = old.iter().flat_map(|old| &self.old.parts[*old].former_names).map(String::as_str);
        let names = earlier.chain(old).chain(self.new.parts[name].renamed_from.as_deref());
        names.filter(|name| !self.new.parts.contains_key(*name)).map(str::to_owned).collect()
    }

    /// The state that a new part goes on with, or a new one.
    fn state_for(&self, name: &str, part: &Part, declared: &State) -> Result<State, String> {
        let predecessor = self.predecessors.get(name).map(|old| &self.old.parts[*old]);
        let held = predecessor.and_then(|old| Some((old, old.state.as_ref()?)));
        if let Some((old, state)) = held.filter(|(_, state)| state.version == declared.version) {
            check_basis(name, &self.old.basis(old), &self.new.basis(part))?;
            return Ok(state.clone());
        }

        let is_named = |other: &str| part.renamed_from.as_deref() == Some(other);
        let is_its = |Retired { part, state, .. }: &&Retired| {
            state.name == declared.name || state.version == declared.version && (part == name || is_named(part))
        };
        if let Some(retired) = self.old.retired.iter().rev().find(is_its) {
            check_basis(name, &retired.basis, &self.new.basis(part))?;
            if retired.is_stale && !is_named(name) && !is_named(&retired.part) {
                return Err(format!(
                    "`{name}` would go back to an earlier state, which has missed records since; \
                     write a new `stateVersion` to start empty, or `renamedFrom: {name}` to take it as it is"
                ));
            }
            return Ok(retired.state.clone());
        }

        match held {
            Some((_, State { version: Some(version), .. })) if declared.version.is_none() => Err(format!(
                "`{name}` would lose its state; write `stateVersion: {version}` to keep it, or a new one to start empty"
            )),
            None => self.check_nothing_is_dropped(name, part, declared),
            Some(_) => Ok(()),
        }?;
        match self.old.parts.iter().find(|(_, old)| old.state.as_ref().is_some_and(|old| old.name == declared.name)) {
            Some((other, _)) => {
                Err(format!("`{name}` would begin in the changelog that `{other}` has; give it a new `stateVersion`"))
            }
            None => Ok(declared.clone()),
        }
    }

    /// Refuses a new state if it looks as if the part was only renamed.
    fn check_nothing_is_dropped(&self, name: &str, part: &Part, declared: &State) -> Result<(), String> {
        let is_dropped = |(old_name, old): &(&String, &Part)| {
            let is_meant = |state: &State| declared.version.is_some() && declared.version != state.version;
            old.state.as_ref().is_some_and(|state| !is_meant(state))
                && (old.kind.is_none() || old.kind == part.kind)
                && self.predecessors.values().all(|kept| kept != old_name)
        };
        match self.old.parts.iter().find(is_dropped) {
            Some((old, _)) => Err(format!(
                "`{old}` goes with its state, and `{name}` would start empty; \
                 write `renamedFrom: {old}` on it to keep the state, or a new `stateVersion` to start empty"
            )),
            None => Ok(()),
        }
    }

    /// The old states that no new part takes.
    fn retired(&self, is_left: impl Fn(&State) -> bool) -> Vec<Retired> {
        let retiring = self.old.parts.iter().filter_map(|(name, part)| {
            let state = part.state.clone().filter(&is_left)?;
            Some(Retired { part: name.clone(), state, basis: self.old.basis(part), is_stale: false })
        });
        let earlier = self.old.retired.iter().filter(|retired| is_left(&retired.state)).cloned();
        let read = self.new.inputs();
        let aged = |retired: Retired| {
            let mut sources = retired.basis.inputs.iter().flat_map(|(_, topics)| topics);
            let misses_records = retired.basis.kind.is_none() || sources.any(|topic| read.contains(topic.as_str()));
            Retired { is_stale: retired.is_stale || misses_records, ..retired }
        };
        earlier.chain(retiring).map(aged).collect()
    }
}

/// Refuses to use a state under another meaning than the one that it was built with.
fn check_basis(name: &str, old: &StateBasis, new: &StateBasis) -> Result<(), String> {
    let (Some(old_kind), Some(kind)) = (old.kind.as_deref(), new.kind.as_deref()) else { return Ok(()) };
    let keying = |basis: &StateBasis| if basis.keying.is_empty() { "none".into() } else { basis.keying.join(" and ") };
    let change = if old_kind != kind {
        format!("its `type` from {old_kind} to {kind}")
    } else if old.keying != new.keying {
        let field = match kind {
            "join" => "on",
            "aggregate" => "aggregateType",
            _ => "keyBy",
        };
        format!("`{field}` from {} to {}", keying(old), keying(new))
    } else if has_other_sides(old, new) {
        "an input between `left` and `right`".into()
    } else {
        return Ok(());
    };
    Err(format!(
        "`{name}` changes {change}, which its state does not fit; undo that, or write a new `stateVersion` on it to start empty"
    ))
}

/// Whether one side of a join now reads what the other side did.
fn has_other_sides(old: &StateBasis, new: &StateBasis) -> bool {
    let ([_, _], [_, _]) = (&old.inputs[..], &new.inputs[..]) else { return false };
    (0..2).any(|side| {
        let (now, own, other) = (&new.inputs[side], &old.inputs[side], &old.inputs[1 - side]);
        (now.0 != own.0 && now.0 == other.0) || (now.1 != own.1 && now.1 == other.1)
    })
}

#[cfg(test)]
mod tests;
