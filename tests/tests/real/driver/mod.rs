//! What Kafka's clients do with odd records, settings and answers.

mod progress;
pub mod proxy;
mod records;
mod requests;
mod settings;
mod topics;

const KEEPER: &str = "component: keeper.wasm, stateful: true";
