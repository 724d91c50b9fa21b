//! Short ways to make the attributes of log records and spans, whose types are generated from the WIT.

use crate::{Attribute, AttributeValue};

impl Attribute {
    /// An attribute with text, a number or a boolean.
    pub fn new(name: impl Into<String>, value: impl Into<AttributeValue>) -> Self {
        Self { name: name.into(), value: value.into() }
    }
}

/// Lets each Rust type convert into a variant of [`AttributeValue`].
macro_rules! impl_from {
    ($($source:ty => $variant:ident,)*) => {$(
        impl From<$source> for AttributeValue {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*};
}

impl_from! {
    &str => Text,
    String => Text,
    i32 => Integer,
    u32 => Integer,
    i64 => Integer,
    f64 => Real,
    bool => Boolean,
}
