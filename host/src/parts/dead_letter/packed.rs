//! An input that is too large for a plain letter: its key and value as fields and then its headers, in gzip.

use std::collections::BTreeMap;

use bytes::Bytes;

use super::{FORMAT, Facts, PACKED, header};
use crate::message::headers::{put_field, take_field};
use crate::message::object::digest;
use crate::message::{Headers, Record, gunzip, gzip};

/// No Kafka client takes a larger record.
const LARGEST_INPUT: usize = 1 << 30;
/// Smaller pieces would be mostly headers.
const SMALLEST_PIECE: usize = 256;

/// Any pieces and then the letter, none of them over `largest`.
pub fn write(input: &Record, facts: &Headers, largest: usize) -> Option<Vec<Record>> {
    let packed = pack(input);
    let (digest, size) = (digest(&packed), packed.len().to_string());
    let shared = [header(FORMAT, PACKED), header("weir.digest", &digest), header("weir.packed", &size)];
    let letter = Record {
        key: Some(digest.clone().into()),
        value: None,
        headers: shared.into_iter().chain(facts.iter()).collect(),
        timestamp: None,
    };
    if packed.len() <= largest.checked_sub(letter.size())? {
        return Some(vec![Record { value: Some(packed), ..letter }]);
    }

    let piece = |start: usize, value| {
        let start = start.to_string();
        let headers = shared.iter().copied().chain([header("weir.piece", &start)]).collect();
        Record { key: Some(format!("{digest}/{start}").into()), value, headers, timestamp: None }
    };
    let room = largest.checked_sub(piece(packed.len(), None).size()).filter(|&room| room >= SMALLEST_PIECE)?;
    let pieces =
        packed.chunks(room).enumerate().map(|(index, chunk)| piece(index * room, Some(packed.slice_ref(chunk))));
    Some(pieces.chain([letter]).collect())
}

fn pack(input: &Record) -> Bytes {
    let mut plain = Vec::with_capacity(input.size());
    put_field(&mut plain, input.key.as_deref());
    put_field(&mut plain, input.value.as_deref());
    plain.extend_from_slice(input.headers.packed());
    gzip(&plain).into_boxed_slice().into()
}

pub fn unpack(packed: &[u8]) -> Option<Record> {
    let plain = Bytes::from(gunzip(packed, LARGEST_INPUT).ok()?);
    let mut rest = &plain[..];
    let key = take_field(&mut rest)?.map(|key| plain.slice_ref(key));
    let value = take_field(&mut rest)?.map(|value| plain.slice_ref(value));
    // By way of the list, which drops a header that is cut short.
    let headers = Headers::from_packed(plain.slice_ref(rest)).iter().collect();
    Some(Record { key, value, headers, timestamp: None })
}

fn packed_facts(record: &Record) -> Option<Facts> {
    Facts::split(record).map(|(_, facts)| facts).filter(|facts| facts.text("format") == Some(PACKED))
}

/// Whether a record of the dead-letter topic is a piece of a later letter, and no letter itself.
pub fn is_piece(record: &Record) -> bool {
    packed_facts(record).is_some_and(|facts| facts.text("piece").is_some())
}

/// Gathers the pieces of one letter. They lie before it in its partition, among other records.
pub struct Pieces {
    letter: Record,
    digest: String,
    size: usize,
    /// By the place of their first byte. Those of a try that was broken off may overlap the others.
    found: BTreeMap<usize, Bytes>,
}

impl Pieces {
    /// Gives nothing unless this is a letter whose input is in pieces.
    pub fn wanted_by(letter: &Record) -> Option<Self> {
        let facts = packed_facts(letter).filter(|_| letter.value.is_none() && !is_piece(letter))?;
        let (digest, size) = (facts.text("digest")?.into(), facts.number("packed")?);
        Some(Self { letter: letter.clone(), digest, size, found: BTreeMap::new() })
    }

    /// Keeps the record if it is one of the pieces.
    pub fn offer(&mut self, record: &Record) {
        let own = packed_facts(record).filter(|facts| facts.text("digest") == Some(&self.digest));
        let start = own.and_then(|facts| facts.number::<usize>("piece")).filter(|&start| start < self.size);
        let Some((start, value)) = start.zip(record.value.as_ref()) else { return };
        let kept = self.found.entry(start).or_default();
        if value.len() > kept.len() {
            // A slice would keep all that was fetched with it.
            *kept = Bytes::copy_from_slice(value);
        }
    }

    /// The letter with its input packed into it, once no piece is missing.
    pub fn joined(&self) -> Option<Record> {
        let mut packed = Vec::new();
        for (&start, piece) in &self.found {
            let overlap = packed.len().checked_sub(start)?;
            packed.extend_from_slice(piece.get(overlap..).unwrap_or_default());
        }
        let is_complete = packed.len() == self.size && digest(&packed) == self.digest;
        is_complete.then(|| Record { value: Some(packed.into()), ..self.letter.clone() })
    }
}
