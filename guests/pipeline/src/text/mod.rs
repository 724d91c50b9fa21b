//! What expressions, queries and JSLT do with text.
//!
//! A `pattern` is a regular expression in `java_syntax`. `encodings` has Base64 and that of forms.

mod encodings;
mod java_syntax;
mod pattern;

pub use encodings::{base64_decode, base64_encode, bytes_of_base64, uri_decode, uri_encode};
pub use pattern::Pattern;

/// The characters from the index `start` up to `end`, as far as there are any.
pub fn substring(text: &str, start: usize, end: usize) -> String {
    text.chars().take(end).skip(start).collect()
}
