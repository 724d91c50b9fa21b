//! Tests of the binary on Kafka, the Collector, Prometheus and Jaeger. `make soak` runs them at full size.

mod aggregates;
mod cluster;
mod converter;
mod dashboards;
mod delivery;
mod joins;
mod outages;
mod security;
mod sharing;
mod state;
mod swaps;
mod telemetry;
