//! A JSON value. A copy shares its content until one of the two is changed.

use std::rc::Rc;

use super::number::Number;

/// Members keep their order, which does not count for equality.
pub type Object = indexmap::IndexMap<Rc<str>, Value, foldhash::fast::RandomState>;

/// A JSON value. Numbers are equal if their values are.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Number(Number),
    String(Rc<str>),
    Array(Rc<Vec<Value>>),
    Object(Rc<Object>),
}

impl Value {
    pub fn object<'a>(members: impl IntoIterator<Item = (&'a str, Self)>) -> Self {
        members.into_iter().map(|(name, value)| (Rc::from(name), value)).collect::<Object>().into()
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// As an expression has it: all but `false`, null and zero.
    pub fn is_true(&self) -> bool {
        match self {
            Self::Null => false,
            Self::Bool(boolean) => *boolean,
            Self::Number(number) => !number.is_zero(),
            _ => true,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Self::String(text) = self { Some(text) } else { None }
    }

    pub fn as_number(&self) -> Option<&Number> {
        if let Self::Number(number) = self { Some(number) } else { None }
    }

    /// A number whose value is whole and fits, however it is written.
    pub fn as_integer(&self) -> Option<i64> {
        self.as_number()?.to_integer()
    }

    pub fn as_array(&self) -> Option<&[Self]> {
        if let Self::Array(items) = self { Some(items) } else { None }
    }

    pub fn as_object(&self) -> Option<&Object> {
        if let Self::Object(members) = self { Some(members) } else { None }
    }

    /// Gives none if the member is missing, or this is no object.
    pub fn get(&self, name: &str) -> Option<&Self> {
        self.as_object()?.get(name)
    }

    /// A member, or else null.
    pub fn member(&self, name: &str) -> &Self {
        self.get(name).unwrap_or(&Self::Null)
    }

    /// The members, to be changed. Anything but an object first becomes an empty one.
    pub fn make_object(&mut self) -> &mut Object {
        match self {
            Self::Object(members) => Rc::make_mut(members),
            other => {
                *other = Object::default().into();
                other.make_object()
            }
        }
    }

    /// For an error, which must not quote the value.
    pub fn kind(&self) -> &'static str {
        match self {
            Self::Null => "null",
            Self::Bool(_) => "a boolean",
            Self::Number(_) => "a number",
            Self::String(_) => "a string",
            Self::Array(_) => "an array",
            Self::Object(_) => "an object",
        }
    }
}

macro_rules! impl_from {
    ($($source:ty => $convert:expr,)*) => {$(
        impl From<$source> for Value {
            fn from(source: $source) -> Self {
                $convert(source)
            }
        }
    )*};
}

impl_from! {
    bool => Self::Bool,
    Number => Self::Number,
    i64 => |integer| Self::Number(Number::Integer(integer)),
    usize => |count| Self::Number(Number::Integer(count as i64)),
    &str => |text| Self::String(Rc::from(text)),
    String => |text| Self::String(Rc::from(text)),
    Vec<Value> => |items| Self::Array(Rc::new(items)),
    Object => |members| Self::Object(Rc::new(members)),
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, Into::into)
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Self {
        Vec::from_iter(items).into()
    }
}
