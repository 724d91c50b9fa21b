//! Writes a filter's output as JSON text.
//!
//! jq's own printer appends one character at a time, and respells `0.00000001` as `1E-8`.

use weir_guest::{Result, ToJson};

use crate::libjq::{Kind, Value};

impl ToJson for Value {
    fn write_json(&self, out: &mut Vec<u8>) -> Result {
        match self.kind() {
            Kind::Null => out.extend(b"null"),
            Kind::False => out.extend(b"false"),
            Kind::True => out.extend(b"true"),
            Kind::Number => match self.spelling() {
                Some(spelling) => out.extend(spelling.as_bytes()),
                None => out.extend(self.to_json().as_bytes()),
            },
            Kind::String => self.as_str().write_json(out)?,
            Kind::Array => write_array(self, out)?,
            Kind::Object => write_object(self, out)?,
        }
        Ok(())
    }
}

/// A string is the key without its quotes. Any other value is the key as the output has it.
pub fn key_for(id: &Value) -> Result<Vec<u8>> {
    let mut key = Vec::new();
    match id.as_str() {
        Some(text) => key.extend(text.as_bytes()),
        None => id.write_json(&mut key)?,
    }
    Ok(key)
}

fn write_array(array: &Value, out: &mut Vec<u8>) -> Result {
    out.push(b'[');
    for (index, item) in array.items().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        item.write_json(out)?;
    }
    out.push(b']');
    Ok(())
}

fn write_object(object: &Value, out: &mut Vec<u8>) -> Result {
    out.push(b'{');
    for (index, (name, value)) in object.fields().enumerate() {
        if index > 0 {
            out.push(b',');
        }
        name.write_json(out)?;
        out.push(b':');
        value.write_json(out)?;
    }
    out.push(b'}');
    Ok(())
}
