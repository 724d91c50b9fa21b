//! Tests of the binary on Kafka, the Collector, Prometheus and Jaeger. `make soak` runs them at full size.

mod aggregates;
mod changes;
mod chaos;
mod cluster;
mod converter;
mod dashboards;
mod declared_metrics;
mod delivery;
mod driver;
mod formats;
mod joins;
mod memory;
mod outages;
mod parts;
mod positions;
mod replay;
mod security;
mod sharing;
mod signing_in;
mod state;
mod swaps;
mod tables;
mod telemetry;
mod time;
mod trace_context;
mod upgrade;
