//! Tests of whole joins. They run in a `world` in memory, and some compare that with a plain `model`.

mod migration;
mod model;
mod pairing;
mod unmatched;
mod world;
