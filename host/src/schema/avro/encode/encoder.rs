//! Walks a JSON value and its type together, within limits on size, depth and work.

use foldhash::HashMap;

use super::scalar;
use super::text::{self, MAX_DEPTH, Member, Result, misfit};
use crate::limit::Limit;
use crate::message::scan::{Peeked, peek};
use crate::schema::avro::types::{Type, TypeId, Types};
use crate::schema::avro::wire;
use crate::schema::datum::{Misfit, UnknownFields};

/// Unions and repeated names make the encoder read text again. Work is counted in bytes read, to put an end to that.
const BASE_WORK: usize = 32 << 20;
const WORK_PER_BYTE: usize = 64;
pub const WORK_PER_VALUE: usize = 16;

pub fn encode(
    types: &Types,
    root: TypeId,
    json: &[u8],
    unknown: UnknownFields,
    max_size: usize,
    out: &mut Vec<u8>,
) -> std::result::Result<(), Misfit> {
    let mut encoder = Encoder {
        types,
        json,
        unknown,
        max_size,
        max_length: out.len().saturating_add(max_size),
        out,
        depth: 0,
        work: 0,
        max_work: BASE_WORK + json.len() * WORK_PER_BYTE,
        has_given_up: false,
        changes: None,
        choices: None,
        places: Vec::new(),
    };
    encoder.value(root, peek(json, 0)).map(drop).map_err(|misfit| *misfit)
}

pub struct Encoder<'a> {
    pub types: &'a Types,
    pub json: &'a [u8],
    pub unknown: UnknownFields,
    pub out: &'a mut Vec<u8>,
    max_size: usize,
    /// The length of `out` when the datum has `max_size`.
    max_length: usize,
    depth: usize,
    pub work: usize,
    max_work: usize,
    /// A limit has been passed, so no other branch is worth a try.
    pub has_given_up: bool,
    /// It is counted only while the branches of a union are compared.
    pub changes: Option<Changes>,
    /// What became of a union at an index of the text, so that nested unions do not take exponential time.
    pub choices: Option<HashMap<(TypeId, usize), Result<Choice>>>,
    /// A stack with the member for each field, of the records whose members are out of order.
    pub places: Vec<Option<Place>>,
}

/// How a value would differ if it were read back. The worst kind comes first, so less is better.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Changes {
    /// Dropped members, and rounded numbers.
    pub lost: usize,
    /// Values in another form, aliases and defaults.
    pub converted: usize,
    /// Dropped members such as `_corr`.
    pub hidden: usize,
}

/// One way to write a value in a union.
#[derive(Clone, Copy)]
pub struct Choice {
    pub index: usize,
    /// The value inside, if the text is `{"<branch>": value}`.
    pub wrapped: Option<Peeked>,
}

/// Where the value of a field is.
#[derive(Clone, Copy)]
pub struct Place {
    pub value: Peeked,
    pub is_alias: bool,
}

impl Encoder<'_> {
    /// Writes the value that starts at `first`, and gives the index after it.
    #[cfg_attr(not(debug_assertions), inline(always))]
    pub fn value(&mut self, id: TypeId, first: Peeked) -> Result<usize> {
        // Most values are strings without escapes, which are copied without a call.
        if matches!(self.types[id], Type::String)
            && let Some(end) = scalar::write_plain_string(self.json, first, self.out)
        {
            self.spend(WORK_PER_VALUE + end - first.at)?;
            return Ok(end);
        }
        self.other_value(id, first)
    }

    #[inline(never)]
    fn other_value(&mut self, id: TypeId, first: Peeked) -> Result<usize> {
        let types = self.types;
        let end = match (&types[id], first.byte) {
            (Type::Union(branches), _) => return self.union(id, branches, first),
            (Type::Record(record) | Type::Duration(record), b'{') => self.nested(|this| this.record(record, first))?,
            (Type::Array(items), b'[') => self.nested(|this| this.array(*items, first))?,
            (Type::Map(values), b'{') => self.nested(|this| this.map(*values, first))?,
            (kind, _) => self.scalar(id, kind, first)?,
        };
        self.spend(WORK_PER_VALUE)?;
        Ok(end)
    }

    #[inline]
    fn scalar(&mut self, id: TypeId, kind: &Type, first: Peeked) -> Result<usize> {
        // This is the only value that can be far larger than its text.
        if let Type::Decimal(decimal) = kind
            && let Some(size) = decimal.fixed_size
        {
            self.work += size;
            self.need_room(size)?;
        }
        let start = self.out.len();
        let end = scalar::write(kind, self.json, first, self.out).map_err(|misfit| self.count_failed(first, misfit))?;
        self.work += end - first.at;
        if self.changes.is_some() {
            self.note_scalar(id, &self.json[first.at..end], start);
        }
        Ok(end)
    }

    /// A string or a number that does not fit has been read all the same.
    #[cold]
    fn count_failed(&mut self, first: Peeked, misfit: Box<Misfit>) -> Box<Misfit> {
        let is_nested = matches!(first.byte, b'{' | b'[');
        let end = if is_nested { first.at } else { text::end_of(self.json, first).unwrap_or(first.at) };
        self.spend(WORK_PER_VALUE + end - first.at).err().unwrap_or(misfit)
    }

    #[inline(never)]
    fn nested(&mut self, write: impl FnOnce(&mut Self) -> Result<usize>) -> Result<usize> {
        if self.depth == MAX_DEPTH {
            self.has_given_up = true;
            return Err(text::too_deep());
        }
        self.depth += 1;
        let end = write(self);
        self.depth -= 1;
        end
    }

    fn array(&mut self, items: TypeId, first: Peeked) -> Result<usize> {
        let count_at = self.out.len();
        self.out.push(0);
        let mut next = peek(self.json, first.at + 1);
        if next.byte == b']' {
            return Ok(next.at + 1);
        }
        let mut count = 0;
        loop {
            let end = self.value(items, next).map_err(|misfit| misfit.in_element(count))?;
            count += 1;
            let separator = peek(self.json, end);
            if separator.byte != b',' {
                wire::fill_in_count(count, count_at, self.out);
                self.out.push(0);
                return Ok(separator.at + 1);
            }
            next = peek(self.json, separator.at + 1);
        }
    }

    fn map(&mut self, values: TypeId, first: Peeked) -> Result<usize> {
        let mut members = Vec::new();
        let end = text::members(self.json, first.at + 1, |member| {
            members.push(member);
            Ok(())
        })?;
        self.spend(end - first.at)?;
        keep_last_of_each_name(&mut members);

        if !members.is_empty() {
            wire::write_count(members.len(), self.out);
        }
        for Member { name, value } in members {
            wire::write_bytes(&name, self.out);
            self.value(values, value).map_err(|misfit| misfit.in_field(&String::from_utf8_lossy(&name)))?;
        }
        self.out.push(0);
        Ok(end)
    }

    #[inline]
    pub fn note(&mut self, change: impl FnOnce(&mut Changes)) {
        if let Some(changes) = &mut self.changes {
            change(changes);
        }
    }

    /// Counts work that has been done, and checks the limits.
    #[inline]
    pub fn spend(&mut self, work: usize) -> Result<()> {
        self.work += work;
        if self.work > self.max_work {
            self.has_given_up = true;
            return Err(misfit("takes too long to match with the schema; name the branches of its unions"));
        }
        self.need_room(0)
    }

    #[inline]
    fn need_room(&mut self, bytes: usize) -> Result<()> {
        if self.out.len() + bytes > self.max_length { Err(self.too_large()) } else { Ok(()) }
    }

    #[cold]
    fn too_large(&mut self) -> Box<Misfit> {
        self.has_given_up = true;
        misfit(format_args!("takes the datum past {} bytes ({})", self.max_size, Limit::MessageSize))
    }
}

fn keep_last_of_each_name(members: &mut Vec<Member>) {
    members.sort_unstable_by(|a, b| a.name.cmp(&b.name).then(b.value.at.cmp(&a.value.at)));
    members.dedup_by(|a, b| a.name == b.name);
    members.sort_unstable_by_key(|member| member.value.at);
}
