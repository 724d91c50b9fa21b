//! Tests of the binary that need no service. Their broker is a mock, so none is about delivery.

mod aggregates;
mod collectors;
mod commands;
mod debezium;
mod dev_registry;
mod format_tools;
mod formats;
mod fraud;
mod guests;
mod joins;
mod jq;
mod logs;
mod manual;
mod metrics;
mod projects;
mod refusals;
mod releases;
mod scripts;
mod settings;
mod signing_in;
mod streams;
mod swaps;
mod telemetry;
mod trace_context;
mod trace_detail;
mod windows;
