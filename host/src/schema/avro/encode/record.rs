//! Writes an object as a record. Members that come in the schema's order are written as they are read.

use super::encoder::{Encoder, Place, WORK_PER_VALUE};
use super::text::{self, Member, Result};
use crate::message::scan::{Peeked, peek};
use crate::schema::avro::types::{Field, Record};
use crate::schema::datum::Misfit;

/// What the members of an object have turned out to be.
enum Gathered {
    /// `end` is the index after the object.
    Placed { end: usize },
    /// One of them takes the place of a field that has been written.
    Repeated,
}

impl Encoder<'_> {
    #[inline]
    pub fn record(&mut self, record: &Record, first: Peeked) -> Result<usize> {
        let (start, changes) = (self.out.len(), self.changes);
        let mut at = first.at + 1;
        let mut written = 0;
        for field in &record.fields {
            let Some(value) = self.value_if_next(field, at) else { break };
            let end = match self.value(field.type_id, value) {
                Ok(end) => end,
                Err(_) if self.is_repeated(field, at) => break,
                Err(misfit) => return Err(in_field(misfit, field)),
            };
            written += 1;
            let separator = peek(self.json, end);
            if separator.byte == b'}' && written == record.fields.len() {
                return Ok(separator.at + 1);
            }
            at = separator.at + usize::from(separator.byte == b',');
        }

        let has_failed = record.fields.get(written).is_some_and(|field| self.value_if_next(field, at).is_some());
        if !has_failed && let Gathered::Placed { end } = self.rest_of_record(record, written, at)? {
            return Ok(end);
        }
        // The last member of a name counts, so what has been written is void.
        self.out.truncate(start);
        self.changes = changes;
        match self.rest_of_record(record, 0, first.at + 1)? {
            Gathered::Placed { end } => Ok(end),
            Gathered::Repeated => unreachable!("no field has been written"),
        }
    }

    /// The value of the member at `at`, if that has the field's name in its usual spelling.
    #[inline(always)]
    fn value_if_next(&self, field: &Field, at: usize) -> Option<Peeked> {
        let name = peek(self.json, at);
        field.label.starts(&self.json[name.at..]).then(|| peek(self.json, name.at + field.label.length))
    }

    /// Whether the field's member at `at`, which does not fit, has a later one that counts in its place.
    #[cold]
    fn is_repeated(&mut self, field: &Field, at: usize) -> bool {
        if self.has_given_up {
            return false;
        }
        let mut count = 0;
        let end = text::members(self.json, at, |member| {
            count += usize::from(*member.name == *field.name.as_bytes());
            Ok(())
        });
        self.work += end.unwrap_or(self.json.len()) - at;
        count > 1
    }

    /// Writes the fields after the first `written`, from the members that start at `at`, in any order.
    #[inline(never)]
    fn rest_of_record(&mut self, record: &Record, written: usize, at: usize) -> Result<Gathered> {
        let fields = &record.fields[written..];
        let base = self.places.len();
        self.places.resize(base + fields.len(), None);
        let result = self.gather(record, written, at, base).and_then(|gathered| {
            if let Gathered::Placed { .. } = gathered {
                self.write_placed(fields, base)?;
            }
            Ok(gathered)
        });
        self.places.truncate(base);
        result
    }

    /// Notes the place of each field that is not yet written, from `base` up.
    fn gather(&mut self, record: &Record, written: usize, at: usize, base: usize) -> Result<Gathered> {
        let mut is_repeated = false;
        let mut reached = at;
        let end = text::members(self.json, at, |Member { name, value }| {
            reached = value.at;
            let Some(field) = record.by_name.get(&*name) else { return self.drop_member(&name) };
            let place = field.index.checked_sub(written).map(|index| &mut self.places[base + index]);
            match place {
                None if !field.is_alias => is_repeated = true,
                Some(place) if !field.is_alias || place.is_none_or(|earlier| earlier.is_alias) => {
                    *place = Some(Place { value, is_alias: field.is_alias });
                }
                // A field's own name comes before its aliases.
                _ => self.note(|changes| changes.lost += 1),
            }
            Ok(())
        });
        self.spend(WORK_PER_VALUE + record.fields.len() + end.as_ref().unwrap_or(&reached) - at)?;
        Ok(if is_repeated { end.map(|_| Gathered::Repeated)? } else { Gathered::Placed { end: end? } })
    }

    fn drop_member(&mut self, name: &[u8]) -> Result<()> {
        if !self.unknown.drops(name) {
            return Err(Misfit::unknown_field(&String::from_utf8_lossy(name)).into());
        }
        self.note(|changes| if name.starts_with(b"_") { changes.hidden += 1 } else { changes.lost += 1 });
        Ok(())
    }

    fn write_placed(&mut self, fields: &[Field], base: usize) -> Result<()> {
        for (index, field) in fields.iter().enumerate() {
            if let Some(Place { value, is_alias }) = self.places[base + index] {
                self.note(|changes| changes.converted += usize::from(is_alias));
                self.value(field.type_id, value).map_err(|misfit| in_field(misfit, field))?;
            } else {
                let default = field.default.as_ref().ok_or_else(|| Misfit::missing_field(&field.name))?;
                self.note(|changes| changes.converted += 1);
                self.out.extend_from_slice(default);
                self.spend(default.len()).map_err(|misfit| in_field(misfit, field))?;
            }
        }
        Ok(())
    }
}

#[cold]
fn in_field(mut misfit: Box<Misfit>, field: &Field) -> Box<Misfit> {
    *misfit = misfit.in_field(&field.name);
    misfit
}
