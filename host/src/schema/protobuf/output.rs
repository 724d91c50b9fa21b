//! The JSON of a datum while it is written, kept within the bounds.

use std::io::Write;

use base64::display::Base64Display;
use base64::engine::general_purpose::STANDARD;

use super::types::{Enum, Kind};
use super::wire::{self, Damage};
use crate::message::Bounds;
use crate::schema::number::show_float;

pub type Result<T = ()> = std::result::Result<T, Fault>;

pub enum Fault {
    Damaged(Damage),
    TooLarge,
    TooDeep,
}

impl From<Damage> for Fault {
    fn from(damage: Damage) -> Self {
        Self::Damaged(damage)
    }
}

pub struct Output<'a> {
    pub json: Vec<u8>,
    pub max_size: usize,
    depth_left: usize,
    enums: &'a [Enum],
}

impl<'a> Output<'a> {
    pub fn new(enums: &'a [Enum], bounds: Bounds, likely_size: usize) -> Self {
        let json = Vec::with_capacity(likely_size.min(bounds.size));
        Self { json, max_size: bounds.size, depth_left: bounds.depth, enums }
    }

    pub fn key(&mut self, kind: Kind, bytes: &[u8]) -> Result {
        let quote: &[u8] = if kind == Kind::String { b"" } else { b"\"" };
        self.separate()?;
        self.json.extend(quote);
        self.scalar(kind, bytes)?;
        self.json.extend(quote);
        self.json.push(b':');
        Ok(())
    }

    pub fn scalar(&mut self, kind: Kind, bytes: &[u8]) -> Result {
        let bits = || wire::read_bits(kind.wire_type(), bytes);
        match kind {
            Kind::Integer(integer) => self.write(&integer.read(bits())),
            Kind::Float => show_float(f32::from_bits(bits() as u32), &mut self.json),
            Kind::Double => show_float(f64::from_bits(bits()), &mut self.json),
            Kind::Bool => self.write(&(bits() != 0)),
            Kind::Enum(id) => {
                let (declared, number) = (&self.enums[id], bits() as i32);
                match declared.names.get(&number) {
                    // As a number, another value of `NullValue` would come back as a `Value`'s double.
                    _ if declared.is_null => self.write(&()),
                    Some(name) => self.write(name),
                    None => self.write(&number),
                }
            }
            Kind::String => {
                self.check_size(bytes.len())?;
                self.write(str::from_utf8(bytes).map_err(|_| "has a string that is not UTF-8")?);
            }
            Kind::Bytes => {
                self.check_size(bytes.len())?;
                write!(self.json, "\"{}\"", Base64Display::new(bytes, &STANDARD)).expect("a Vec takes all");
            }
            Kind::Message(_) | Kind::Group(_) => unreachable!("a message is no scalar"),
        }
        Ok(())
    }

    pub fn write(&mut self, value: &(impl serde::Serialize + ?Sized)) {
        serde_json::to_writer(&mut self.json, value).expect("a Vec takes all");
    }

    pub fn name(&mut self, name: &str) -> Result {
        self.separate()?;
        self.write(name);
        self.json.push(b':');
        Ok(())
    }

    /// Comes before each member and element, so this is where the size is checked.
    pub fn separate(&mut self) -> Result {
        if !matches!(self.json.last(), Some(b'{' | b'[')) {
            self.json.push(b',');
        }
        self.check_size(0)
    }

    pub fn check_size(&self, coming: usize) -> Result {
        if self.json.len() + coming > self.max_size { Err(Fault::TooLarge) } else { Ok(()) }
    }

    pub fn open(&mut self, bracket: u8) -> Result {
        self.depth_left = self.depth_left.checked_sub(1).ok_or(Fault::TooDeep)?;
        self.json.push(bracket);
        Ok(())
    }

    pub fn close(&mut self, bracket: u8) {
        self.depth_left += 1;
        self.json.push(bracket);
    }
}
