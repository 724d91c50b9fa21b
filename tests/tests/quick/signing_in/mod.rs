//! What weir sends when it signs in, and what it says when it cannot. The real broker's tests show that it is taken.

mod doorman;
mod msk;
mod oauth;
mod registry;

/// The entry for a JAAS string.
fn jaas(module: &str, options: &str) -> String {
    format!("sasl.jaas.config = \"\"\"some.package.{module} required {options};\"\"\"")
}
