//! Joins, through `weir test` and `weir dev`.
