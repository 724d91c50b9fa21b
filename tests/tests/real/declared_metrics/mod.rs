//! Declared metrics, as Prometheus gets them through the Collector.
//!
//! `exactness` holds them to the committed outputs while hosts fail and versions change. `export` checks their names,
//! their exemplars and the limit on series. `totals` puts series from any source in a shape that can be compared.

mod exactness;
mod export;
mod totals;
