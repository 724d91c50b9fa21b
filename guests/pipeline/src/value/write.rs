//! Gives a value's text.

use std::borrow::Cow;

use super::number::Number;
use super::tree::Value;

/// How JSON is written.
#[derive(Clone, Copy, PartialEq)]
enum Form {
    AsItIs,
    /// Equal values have one text. State is stored under it, so it must never change.
    Canonical,
}

impl Value {
    pub fn write_json(&self, out: &mut Vec<u8>) {
        self.write(Form::AsItIs, out);
    }

    pub fn to_json(&self) -> String {
        self.written(Form::AsItIs)
    }

    /// JSON that is the same just for equal values.
    pub fn to_canonical(&self) -> String {
        self.written(Form::Canonical)
    }

    /// A string's own text, or any other value's JSON.
    pub fn to_text(&self) -> Cow<'_, str> {
        self.as_str().map_or_else(|| self.to_json().into(), Cow::from)
    }

    /// As [`to_text`](Self::to_text), but the same for equal values.
    pub fn to_key(&self) -> Vec<u8> {
        self.as_str().map_or_else(|| self.to_canonical().into(), Vec::from)
    }

    fn written(&self, form: Form) -> String {
        let mut out = Vec::new();
        self.write(form, &mut out);
        String::from_utf8(out).expect("only text is written")
    }

    fn write(&self, form: Form, out: &mut Vec<u8>) {
        match self {
            Self::Null => out.extend(b"null"),
            Self::Bool(true) => out.extend(b"true"),
            Self::Bool(false) => out.extend(b"false"),
            Self::Number(Number::Integer(integer)) => out.extend(itoa::Buffer::new().format(*integer).as_bytes()),
            Self::Number(Number::Written(text)) if form == Form::AsItIs => out.extend(text.as_bytes()),
            Self::Number(number) => out.extend(number.to_canonical().as_bytes()),
            Self::String(text) => write_string(text, out),
            Self::Array(items) => write_list(*b"[]", items.iter(), out, |item, out| item.write(form, out)),
            Self::Object(members) => {
                let write_member = |(name, value): (&std::rc::Rc<str>, &Self), out: &mut Vec<u8>| {
                    write_string(name, out);
                    out.push(b':');
                    value.write(form, out);
                };
                if form == Form::AsItIs {
                    return write_list(*b"{}", members.iter(), out, write_member);
                }
                let mut sorted = Vec::from_iter(members.iter());
                sorted.sort_by_key(|(name, _)| *name);
                write_list(*b"{}", sorted.into_iter(), out, write_member);
            }
        }
    }
}

fn write_list<T>(
    [opening, closing]: [u8; 2],
    items: impl Iterator<Item = T>,
    out: &mut Vec<u8>,
    write_item: impl Fn(T, &mut Vec<u8>),
) {
    out.push(opening);
    for (index, item) in items.enumerate() {
        if index > 0 {
            out.push(b',');
        }
        write_item(item, out);
    }
    out.push(closing);
}

fn write_string(text: &str, out: &mut Vec<u8>) {
    serde_json::to_writer(out, text).expect("memory can be written");
}
