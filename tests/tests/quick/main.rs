//! Tests of the binary that need no service. Their broker is a mock, so none is about delivery.

mod aggregates;
mod collectors;
mod commands;
mod guests;
mod logs;
mod refusals;
mod streams;
mod swaps;
mod telemetry;
