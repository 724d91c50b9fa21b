//! Works out the layout that follows a stored one: which part goes on with which state, and which states retire.

use std::collections::{BTreeMap, BTreeSet};

use super::state_basis::check_same_basis;
use crate::layout::model::{Layout, Part, PartState, RetiredState};
use crate::manifest::split_name;

/// Gives the declared layout `new` the history of the stored layout `old`. An error says why the change is refused.
pub fn next_layout(old: &Layout, new: &Layout) -> Result<Layout, String> {
    let planner = Planner { old, new, predecessors: match_predecessors(old, new) };
    planner.next_layout()
}

/// A way in which a new part can be recognised as an old one.
#[derive(Clone, Copy)]
enum MatchBy {
    /// The manifest's `renamedFrom` names the old part.
    RenamedFrom,
    SameName,
    /// The old part once had the new part's name.
    FormerName,
}

/// For each new part that goes on from an old one, finds the old one's name. An old part has at most one successor.
fn match_predecessors<'a>(old: &'a Layout, new: &'a Layout) -> BTreeMap<&'a str, &'a str> {
    let mut predecessors = BTreeMap::new();
    let mut unmatched: BTreeSet<_> = old.parts.keys().map(String::as_str).collect();

    // A stronger way is tried for all parts before a weaker one is tried for any.
    for match_by in [MatchBy::RenamedFrom, MatchBy::SameName, MatchBy::FormerName] {
        for (name, part) in &new.parts {
            if predecessors.contains_key(name.as_str()) {
                continue;
            }
            let candidate = match match_by {
                MatchBy::RenamedFrom => part.renamed_from.as_deref(),
                MatchBy::SameName => Some(name.as_str()),
                MatchBy::FormerName => old.current_name(name),
            };
            let Some(candidate) = candidate else { continue };
            if let Some(old_name) = unmatched.take(candidate) {
                predecessors.insert(name.as_str(), old_name);
            }
        }
    }
    predecessors
}

/// The two layouts of a change, with their parts matched up.
struct Planner<'a> {
    old: &'a Layout,
    new: &'a Layout,
    /// For each new part that goes on from an old one, the old one's name.
    predecessors: BTreeMap<&'a str, &'a str>,
}

/// For each state of the next layout, by its name, the name of the part that has it.
type StateOwners<'a> = BTreeMap<String, &'a str>;

impl Planner<'_> {
    fn next_layout(&self) -> Result<Layout, String> {
        let mut parts = BTreeMap::new();
        let mut owners = StateOwners::new();
        for (name, declared) in &self.new.parts {
            let mut part = Part { former_names: self.former_names(name), renamed_from: None, ..declared.clone() };
            if let Some(declared_state) = &declared.state {
                let state = self.choose_state(name, declared, declared_state)?;
                if let Some(other) = owners.insert(state.name.clone(), name) {
                    return Err(format!(
                        "`{name}` and `{other}` would have one changelog, since one had the other's name; \
                         give the new one a `stateVersion`"
                    ));
                }
                part.state = Some(state);
            }
            parts.insert(name.clone(), part);
        }

        Ok(Layout {
            generation: self.old.generation.saturating_add(1),
            parts,
            retired: self.retired_states(&owners),
            former_group: self.old.group.clone(),
            ..self.new.clone()
        })
    }

    /// The names that a new part has had, without those that a part has now.
    fn former_names(&self, name: &str) -> BTreeSet<String> {
        let mut names = BTreeSet::new();
        if let Some(&old_name) = self.predecessors.get(name) {
            names.insert(old_name.to_owned());
            names.extend(self.old.parts[old_name].former_names.iter().cloned());
        }
        if let Some(renamed_from) = &self.new.parts[name].renamed_from {
            names.insert(renamed_from.clone());
        }
        names.retain(|former_name| !self.new.parts.contains_key(former_name));
        names
    }

    /// The state that a new part gets: its predecessor's, a retired one, or else an empty one.
    fn choose_state(&self, name: &str, part: &Part, declared: &PartState) -> Result<PartState, String> {
        let predecessor = self.predecessors.get(name).map(|&old_name| &self.old.parts[old_name]);
        if let Some(old_part) = predecessor
            && let Some(old_state) = &old_part.state
            && old_state.version == declared.version
        {
            check_same_basis(name, &self.old.state_basis(old_part), &self.new.state_basis(part))?;
            return Ok(old_state.clone());
        }

        if let Some(retired) = self.find_retired_state(name, part, declared) {
            self.check_may_take_retired(name, part, retired)?;
            return Ok(retired.state.clone());
        }

        match predecessor.and_then(|old_part| old_part.state.as_ref()) {
            Some(old_state) => check_version_is_not_forgotten(name, old_state, declared)?,
            None => self.check_is_not_a_rename(name, part, declared)?,
        }
        self.check_changelog_is_free(name, declared)?;
        Ok(declared.clone())
    }

    /// The latest retired state that has the declared state's changelog, or that this part had with the same version.
    fn find_retired_state(&self, name: &str, part: &Part, declared: &PartState) -> Option<&RetiredState> {
        self.old.retired.iter().rev().find(|retired| {
            let has_same_changelog = retired.state.name == declared.name;
            let is_of_this_part = retired.part == name || is_renamed_from(part, &retired.part);
            has_same_changelog || (is_of_this_part && retired.state.version == declared.version)
        })
    }

    /// Refuses a retired state that does not fit the part, or that has missed records and was not asked for.
    fn check_may_take_retired(&self, name: &str, part: &Part, retired: &RetiredState) -> Result<(), String> {
        check_same_basis(name, &retired.basis, &self.new.state_basis(part))?;

        let is_asked_for = is_renamed_from(part, name) || is_renamed_from(part, &retired.part);
        if retired.is_stale && !is_asked_for {
            return Err(format!(
                "`{name}` would go back to an earlier state, which has missed records since; \
                 write a new `stateVersion` to start empty, or `renamedFrom: {}` to take it as it is",
                split_name(name).0
            ));
        }
        Ok(())
    }

    /// Refuses an empty state if an old part of the same kind goes with its state, which looks like a rename.
    fn check_is_not_a_rename(&self, name: &str, part: &Part, declared: &PartState) -> Result<(), String> {
        for (old_name, old_part) in &self.old.parts {
            let Some(old_state) = &old_part.state else { continue };
            let asks_to_start_empty = declared.version.is_some() && declared.version != old_state.version;
            let may_be_same_kind = old_part.kind.is_none() || old_part.kind == part.kind;
            let has_successor = self.predecessors.values().any(|predecessor| predecessor == old_name);
            if may_be_same_kind && !has_successor && !asks_to_start_empty {
                let (written_name, _) = split_name(old_name);
                return Err(format!(
                    "`{old_name}` goes with its state, and `{name}` would start empty; \
                     write `renamedFrom: {written_name}` on it to keep the state, \
                     or a new `stateVersion` to start empty"
                ));
            }
        }
        Ok(())
    }

    /// Refuses an empty state whose changelog an old part has.
    fn check_changelog_is_free(&self, name: &str, declared: &PartState) -> Result<(), String> {
        for (old_name, old_part) in &self.old.parts {
            if old_part.state.as_ref().is_some_and(|old_state| old_state.name == declared.name) {
                return Err(format!(
                    "`{name}` would begin in the changelog that `{old_name}` has; give it a new `stateVersion`"
                ));
            }
        }
        Ok(())
    }

    /// The old states that no new part takes, with those that retire now at the end.
    fn retired_states(&self, owners: &StateOwners) -> Vec<RetiredState> {
        let mut retired_states = self.old.retired.clone();
        retired_states.retain(|retired| !owners.contains_key(&retired.state.name));

        for (name, part) in &self.old.parts {
            if let Some(state) = &part.state
                && !owners.contains_key(&state.name)
            {
                let basis = self.old.state_basis(part);
                retired_states.push(RetiredState { part: name.clone(), state: state.clone(), basis, is_stale: false });
            }
        }

        let topics_read = self.new.inputs();
        for retired in &mut retired_states {
            if will_miss_records(retired, &topics_read) {
                retired.is_stale = true;
            }
        }
        retired_states
    }
}

fn is_renamed_from(part: &Part, old_name: &str) -> bool {
    part.renamed_from.as_deref() == Some(old_name)
}

/// Refuses to start empty only because the manifest has left out the `stateVersion` that the part had.
fn check_version_is_not_forgotten(name: &str, old_state: &PartState, declared: &PartState) -> Result<(), String> {
    if let Some(version) = &old_state.version
        && declared.version.is_none()
    {
        return Err(format!(
            "`{name}` would lose its state; write `stateVersion: {version}` to keep it, or a new one to start empty"
        ));
    }
    Ok(())
}

/// Whether a retired state misses records while these topics are read. If its basis is unknown, it may.
fn will_miss_records(retired: &RetiredState, topics_read: &BTreeSet<&str>) -> bool {
    let mut source_topics = retired.basis.inputs.iter().flat_map(|input| &input.topics);
    retired.basis.kind.is_none() || source_topics.any(|topic| topics_read.contains(topic.as_str()))
}
