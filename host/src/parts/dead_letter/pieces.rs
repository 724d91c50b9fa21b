//! Gathers the pieces of an input that was too large for its dead letter, even when packed.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::headers::{PACKED_FORMAT, WeirHeaders};
use crate::message::Record;
use crate::message::object::digest;

/// Whether a record of the dead-letter topic is a piece of a later dead letter, and no dead letter itself.
pub fn is_piece(record: &Record) -> bool {
    headers_if_packed(record).is_some_and(|headers| headers.text("piece").is_some())
}

fn headers_if_packed(record: &Record) -> Option<WeirHeaders> {
    let (_, headers) = WeirHeaders::split(record)?;
    if headers.text("format") == Some(PACKED_FORMAT) { Some(headers) } else { None }
}

/// The pieces of one dead letter that have been found. They come before it in its partition, among other records.
pub struct PieceCollector {
    dead_letter: Record,
    /// The digest of the packed input.
    digest: String,
    packed_size: usize,
    /// Each piece, by the index of its first byte. Those of a write that was broken off may overlap the others.
    found: BTreeMap<usize, Bytes>,
}

impl PieceCollector {
    /// Gives nothing unless this is a dead letter whose input is in pieces.
    pub fn wanted_by(dead_letter: &Record) -> Option<Self> {
        let headers = headers_if_packed(dead_letter)?;
        if dead_letter.value.is_some() || is_piece(dead_letter) {
            return None;
        }
        Some(Self {
            dead_letter: dead_letter.clone(),
            digest: headers.text("digest")?.into(),
            packed_size: headers.number("packed")?,
            found: BTreeMap::new(),
        })
    }

    /// Keeps the record if it is one of the pieces.
    pub fn offer(&mut self, record: &Record) {
        let Some(start) = self.start_of(record) else { return };
        let Some(value) = &record.value else { return };
        let kept = self.found.entry(start).or_default();
        if value.len() > kept.len() {
            // The value is copied, since a slice would keep all that was fetched with it.
            *kept = Bytes::copy_from_slice(value);
        }
    }

    /// The dead letter with its input packed into it, once no piece is missing.
    pub fn joined(&self) -> Option<Record> {
        let mut packed = Vec::new();
        for (&start, piece) in &self.found {
            if start > packed.len() {
                return None;
            }
            let overlap = packed.len() - start;
            packed.extend_from_slice(piece.get(overlap..).unwrap_or_default());
        }
        if packed.len() != self.packed_size || digest(&packed) != self.digest {
            return None;
        }
        Some(Record { value: Some(packed.into()), ..self.dead_letter.clone() })
    }

    /// Where a record's value starts in the packed input, if the record is one of the pieces.
    fn start_of(&self, record: &Record) -> Option<usize> {
        let headers = headers_if_packed(record)?;
        if headers.text("digest") != Some(&self.digest) {
            return None;
        }
        headers.number("piece").filter(|&start| start < self.packed_size)
    }
}
