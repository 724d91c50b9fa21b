//! The tests of the Avro codec.

mod limits;
mod mapping;
mod properties;
mod random;
mod schemas;
mod support;
mod unions;
mod vectors;
