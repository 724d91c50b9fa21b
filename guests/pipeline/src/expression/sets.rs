//! The operators that take arrays for sets.

use foldhash::HashSet;

use super::arguments::{Outcome, array, arrays};
use crate::value::Value;

fn set_of(items: &[Value]) -> HashSet<String> {
    items.iter().map(Value::to_canonical).collect()
}

fn sets_of(arguments: &[Value]) -> Outcome<Vec<HashSet<String>>> {
    Ok(arrays(arguments)?.into_iter().map(set_of).collect())
}

pub fn union(arguments: &[Value]) -> Outcome {
    let mut seen = HashSet::default();
    Ok(arrays(arguments)?.into_iter().flatten().filter(|item| seen.insert(item.to_canonical())).cloned().collect())
}

pub fn intersection(arguments: &[Value]) -> Outcome {
    let others = sets_of(&arguments[1..])?;
    let mut seen = HashSet::default();
    let is_kept = |item: &&Value| {
        let text = item.to_canonical();
        others.iter().all(|other| other.contains(&text)) && seen.insert(text)
    };
    Ok(array(&arguments[0])?.iter().filter(is_kept).cloned().collect())
}

/// It keeps order and repeats.
pub fn difference(arguments: &[Value]) -> Outcome {
    let removed = set_of(array(&arguments[1])?);
    Ok(array(&arguments[0])?.iter().filter(|item| !removed.contains(&item.to_canonical())).cloned().collect())
}

pub fn are_equal(arguments: &[Value]) -> Outcome {
    Ok(sets_of(arguments)?.windows(2).all(|pair| pair[0] == pair[1]).into())
}

pub fn is_subset(arguments: &[Value]) -> Outcome {
    let sets = sets_of(arguments)?;
    Ok(sets[0].is_subset(&sets[1]).into())
}
