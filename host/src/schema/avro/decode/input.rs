//! Takes Avro's primitives off the front of a datum.

use super::fault::{Fault, Result};
use crate::schema::avro::wire::{self, BadLong};

/// The bytes that have not been read.
pub struct Input<'a>(pub &'a [u8]);

impl<'a> Input<'a> {
    #[inline(always)]
    pub fn long(&mut self) -> Result<i64> {
        wire::read_long(&mut self.0).map_err(|error| match error {
            BadLong::Unfinished => Fault::unfinished(),
            BadLong::TooLong => Fault::new("has a number of more than 64 bits"),
        })
    }

    #[inline(always)]
    pub fn int(&mut self) -> Result<i64> {
        let value = self.long()?;
        if i32::try_from(value).is_ok() { Ok(value) } else { Err(Fault::new("has an int of more than 32 bits")) }
    }

    #[inline(always)]
    pub fn length(&mut self) -> Result<usize> {
        usize::try_from(self.long()?).map_err(|_| Fault::new("has a negative length"))
    }

    /// Reads an index, and gives what is there. `problem` is for an index that is out of range.
    #[inline(always)]
    pub fn choice<'c, T>(&mut self, choices: &'c [T], problem: &str) -> Result<&'c T> {
        let index = usize::try_from(self.long()?).ok();
        index.and_then(|index| choices.get(index)).ok_or_else(|| Fault::new(problem))
    }

    #[inline(always)]
    pub fn take(&mut self, length: usize) -> Result<&'a [u8]> {
        self.0.split_off(..length).ok_or_else(Fault::unfinished)
    }

    #[inline(always)]
    pub fn chunk<const LENGTH: usize>(&mut self) -> Result<[u8; LENGTH]> {
        let (chunk, rest) = self.0.split_first_chunk().ok_or_else(Fault::unfinished)?;
        self.0 = rest;
        Ok(*chunk)
    }
}
