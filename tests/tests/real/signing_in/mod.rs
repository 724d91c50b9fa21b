//! Tokens and Java's stores, on brokers that check them.

mod stores;
mod tokens;
