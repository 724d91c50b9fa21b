//! Tombstones, dead letters and budgets, on real topics.
