//! Turns Rust's values into the text of a metric's label, as the host and the other SDKs do.

use crate::Value;

/// The value of a metric's label: text, a number, a boolean, a JSON [`Value`], or an `Option` of one.
///
/// Equal numbers have one text, so `7.0` is `7`. `None`, `null` and a number that is not finite are empty.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LabelValue(pub(crate) String);

macro_rules! impl_from_displayed {
    ($($source:ty),*) => {$(
        impl From<$source> for LabelValue {
            fn from(value: $source) -> Self {
                Self(value.to_string())
            }
        }
    )*};
}

impl_from_displayed!(&str, &String, char, bool, i8, i16, i32, i64, i128, isize, u8, u16, u32, u64, u128, usize);

macro_rules! impl_from_float {
    ($($source:ty),*) => {$(
        impl From<$source> for LabelValue {
            fn from(number: $source) -> Self {
                // Adding zero turns -0 into 0.
                if number.is_finite() { Self((number + 0.0).to_string()) } else { Self::default() }
            }
        }
    )*};
}

impl_from_float!(f32, f64);

impl From<String> for LabelValue {
    fn from(text: String) -> Self {
        Self(text)
    }
}

impl<T: Into<Self>> From<Option<T>> for LabelValue {
    fn from(value: Option<T>) -> Self {
        value.map(Into::into).unwrap_or_default()
    }
}

impl From<&Value> for LabelValue {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::default(),
            Value::String(text) => text.into(),
            Value::Number(number) if number.is_f64() => number.as_f64().into(),
            _ => Self(value.to_string()),
        }
    }
}

impl From<Value> for LabelValue {
    fn from(value: Value) -> Self {
        Self::from(&value)
    }
}
