//! A JSON value of jq's, with its reference count looked after.

use std::ffi::{CStr, CString, c_char, c_int};
use std::mem::ManuallyDrop;

use super::sys::{self, Jv};

/// One reference to a valid value. It has the layout of a `jv`, so C can pass one.
#[repr(transparent)]
pub struct Value(Jv);

/// C's `jv_kind`, without the kind of an invalid value.
#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Null,
    False,
    True,
    Number,
    String,
    Array,
    Object,
}

/// The kinds by their numbers in C, from 1.
const KINDS: [Kind; 7] = [Kind::Null, Kind::False, Kind::True, Kind::Number, Kind::String, Kind::Array, Kind::Object];
const INVALID_KIND: c_int = 0;

impl Value {
    /// Takes over a reference. An invalid value gives its error, if it has one.
    ///
    /// # Safety
    /// The caller must own the reference.
    pub(super) unsafe fn from_raw(raw: Jv) -> Result<Self, Option<Self>> {
        // SAFETY: the reference is consumed once on each path.
        unsafe {
            if sys::jv_get_kind(raw) != INVALID_KIND {
                return Ok(Self(raw));
            }
            let has_error = sys::jv_invalid_has_msg(sys::jv_copy(raw)) != 0;
            let error = Self(sys::jv_invalid_get_msg(raw));
            Err(has_error.then_some(error))
        }
    }

    /// Hands the reference to a function that consumes it.
    pub(super) fn into_raw(self) -> Jv {
        ManuallyDrop::new(self).0
    }

    /// A further reference, for a function that consumes it.
    fn copy(&self) -> Jv {
        // SAFETY: `self` keeps the value alive.
        unsafe { sys::jv_copy(self.0) }
    }

    /// Reads JSON text. Each number keeps its spelling. The error is jq's.
    pub fn parse(json: &str) -> Result<Self, Self> {
        let json = CString::new(json).map_err(|_| Self::string("a zero byte is not JSON"))?;
        // SAFETY: the text ends with a zero, and the result is a new reference.
        let parsed = unsafe { Self::from_raw(sys::jv_parse_custom_flags(json.as_ptr(), sys::KEEP_SPELLING)) };
        parsed.map_err(|error| error.expect("the parser gives a reason"))
    }

    pub fn null() -> Self {
        Self(sys::jv_null())
    }

    pub fn number(number: f64) -> Self {
        Self(sys::jv_number(number))
    }

    pub fn string(text: &str) -> Self {
        // SAFETY: jq copies that many bytes.
        Self(unsafe { sys::jv_string_sized(text.as_ptr(), text.len() as c_int) })
    }

    /// A number that keeps all of its digits.
    pub fn integer(integer: &num_bigint::BigInt) -> Self {
        let digits = CString::new(integer.to_string()).expect("digits are not zero bytes");
        // SAFETY: the text ends with a zero, and is a valid number.
        Self(unsafe { sys::jv_number_with_literal(digits.as_ptr()) })
    }

    /// Of fields with one name, the last counts.
    pub fn object(fields: impl IntoIterator<Item = (impl AsRef<str>, Self)>) -> Self {
        let mut object = sys::jv_object();
        for (name, value) in fields {
            let name = Self::string(name.as_ref());
            // SAFETY: it consumes an object, a string and a value, and returns the object.
            object = unsafe { sys::jv_object_set(object, name.into_raw(), value.into_raw()) };
        }
        Self(object)
    }

    pub fn kind(&self) -> Kind {
        // SAFETY: it borrows.
        let number = unsafe { sys::jv_get_kind(self.0) };
        KINDS[number as usize - 1]
    }

    /// The nearest double, if this is a number.
    pub fn as_double(&self) -> Option<f64> {
        // SAFETY: it borrows a number.
        (self.kind() == Kind::Number).then(|| unsafe { sys::jv_number_value(self.0) })
    }

    /// The text of a number that [`Value::parse`] read.
    pub fn spelling(&self) -> Option<&str> {
        self.number_text(sys::weir_spelling)
    }

    /// jq's own spelling of a number that was read from any text, and that it has not computed with.
    pub fn literal(&self) -> Option<&str> {
        self.number_text(sys::jv_number_get_literal)
    }

    fn number_text(&self, get_text: unsafe extern "C" fn(Jv) -> *const c_char) -> Option<&str> {
        if self.kind() != Kind::Number {
            return None;
        }
        // SAFETY: it borrows a number, which owns the text and never changes it.
        unsafe {
            let text = get_text(self.0);
            if text.is_null() { None } else { CStr::from_ptr(text).to_str().ok() }
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        if self.kind() != Kind::String {
            return None;
        }
        // SAFETY: jq's strings are UTF-8. It changes one only through its last reference, which is borrowed here.
        unsafe {
            let length = sys::jv_string_length_bytes(self.copy()) as usize;
            Some(str::from_utf8_unchecked(std::slice::from_raw_parts(sys::jv_string_value(self.0), length)))
        }
    }

    /// An array's items. Any other value has none.
    pub fn items(&self) -> impl Iterator<Item = Self> {
        // SAFETY: it consumes a reference to an array.
        let length = if self.kind() == Kind::Array { unsafe { sys::jv_array_length(self.copy()) } } else { 0 };
        // SAFETY: the same, and the index is in range.
        (0..length).map(|index| Self(unsafe { sys::jv_array_get(self.copy(), index) }))
    }

    /// An object's names and values, in order. Any other value has none.
    pub fn fields(&self) -> impl Iterator<Item = (Self, Self)> {
        // SAFETY: it borrows an object.
        let mut next = (self.kind() == Kind::Object).then(|| unsafe { sys::jv_object_iter(self.0) });
        // SAFETY: these borrow the object, and get a valid position. The name and the value are new references.
        std::iter::from_fn(move || unsafe {
            let position = next.filter(|&position| sys::jv_object_iter_valid(self.0, position) != 0)?;
            next = Some(sys::jv_object_iter_next(self.0, position));
            Some((Self(sys::jv_object_iter_key(self.0, position)), Self(sys::jv_object_iter_value(self.0, position))))
        })
    }

    /// Returns `None` if the field is missing, or the value is not an object.
    pub fn field(&self, name: &str) -> Option<Self> {
        if self.kind() != Kind::Object {
            return None;
        }
        // SAFETY: it consumes references to an object and a string, and returns a new one.
        unsafe { Self::from_raw(sys::jv_object_get(self.copy(), Self::string(name).into_raw())) }.ok()
    }

    /// What jq's `tojson` gives.
    pub fn to_json(&self) -> String {
        // SAFETY: it consumes a reference, and returns a new string.
        let json = Self(unsafe { sys::jv_dump_string(self.copy(), 0) });
        json.as_str().unwrap_or_default().into()
    }

    /// What jq's `tostring` gives.
    pub fn to_text(&self) -> String {
        self.as_str().map_or_else(|| self.to_json(), str::to_owned)
    }
}

impl Clone for Value {
    fn clone(&self) -> Self {
        Self(self.copy())
    }
}

impl PartialEq for Value {
    fn eq(&self, other: &Self) -> bool {
        // SAFETY: it consumes two references.
        unsafe { sys::jv_equal(self.copy(), other.copy()) == 1 }
    }
}

impl Drop for Value {
    fn drop(&mut self) {
        // SAFETY: this reference is not used again.
        unsafe { sys::jv_free(self.0) }
    }
}
