//! The limits on one message.

use bytes::Bytes;

use super::malformed::Malformed;
use super::validated::Json;

/// How large and how deeply nested a message may be, after decompression.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub size: usize,
    pub depth: usize,
}

impl Bounds {
    /// Validates JSON text, which must be one object within these bounds.
    pub fn parse(self, text: Bytes) -> Result<Json, Malformed> {
        if text.len() > self.size {
            return Err(Malformed::too_large(text.len(), self.size));
        }
        Json::parse(text, self.depth)
    }
}
