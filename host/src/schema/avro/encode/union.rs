//! Chooses the branch of a union: the one that changes the value least, and of those the first.
//!
//! So a value that was read from a union comes back as it was, unless an earlier branch shows the very same JSON.

use super::encoder::{Changes, Choice, Encoder};
use super::scalar::{can_start, expected};
use super::text::{self, Result, misfit, wrong_type};
use crate::message::Bounds;
use crate::message::scan::{Peeked, peek};
use crate::schema::avro::decimal::MAX_DIGITS;
use crate::schema::avro::types::{Type, TypeId, Types};
use crate::schema::avro::{decode, wire};
use crate::schema::datum::Misfit;
use crate::schema::number::{Number, is_number};

/// A choice that took less work is quicker to make again than to remember.
const MIN_REMEMBERED_WORK: usize = 1024;
const MAX_REMEMBERED_CHOICES: usize = 1 << 17;
/// An error lists at most so many branches.
const MAX_LISTED_BRANCHES: usize = 8;

struct Best {
    choice: Choice,
    /// The index after the value, if that has stayed written.
    end: Option<usize>,
}

/// What has come of the choices that were tried.
#[derive(Default)]
struct Trials {
    best: Option<(Changes, Choice)>,
    failures: Vec<(Choice, Misfit)>,
}

impl Trials {
    fn add(&mut self, choice: Choice, result: Result<usize>, changes: Option<Changes>) {
        let changes = changes.unwrap_or_default();
        match result {
            Ok(_) if self.best.is_none_or(|(least, _)| changes < least) => self.best = Some((changes, choice)),
            Ok(_) => {}
            Err(misfit) => self.failures.push((choice, *misfit)),
        }
    }
}

/// The ways to write a value that starts with `byte`.
#[inline]
fn choices(types: &Types, branches: &[TypeId], byte: u8, wrapped: Option<Choice>) -> impl Iterator<Item = Choice> {
    let possible = (0..branches.len()).filter(move |&index| can_start(&types[branches[index]], byte));
    possible.map(|index| Choice { index, wrapped: None }).chain(wrapped)
}

impl Encoder<'_> {
    #[inline]
    pub fn union(&mut self, id: TypeId, branches: &[TypeId], first: Peeked) -> Result<usize> {
        self.work += branches.len();
        let wrapped = if first.byte == b'{' { self.wrapped_choice(branches, first) } else { None };
        let mut choices = choices(self.types, branches, first.byte, wrapped);
        match (choices.next(), choices.next()) {
            (Some(only), None) => self.write_choice(branches, only, first),
            (None, _) => Err(wrong_type(first, self.list(branches))),
            _ => self.contested(id, branches, wrapped, first),
        }
    }

    /// The choice that an object makes, if its only member has the full or the short name of a branch.
    #[inline(never)]
    fn wrapped_choice(&mut self, branches: &[TypeId], first: Peeked) -> Option<Choice> {
        let name_start = Some(peek(self.json, first.at + 1)).filter(|next| next.byte == b'"')?;
        let (name, name_end) = text::string(self.json, name_start).ok()?;
        self.work += name.len();

        let names = || branches.iter().map(|&branch| self.types.name(branch).as_bytes());
        let is_short_for = |full: &[u8]| full.strip_suffix(&*name).is_some_and(|start| start.ends_with(b"."));
        let index = names().position(|full| *full == *name).or_else(|| names().position(is_short_for))?;

        let value = peek(self.json, peek(self.json, name_end).at + 1);
        let end = text::end_of(self.json, value).ok()?;
        self.work += end - value.at;
        (peek(self.json, end).byte == b'}').then_some(Choice { index, wrapped: Some(value) })
    }

    fn write_choice(&mut self, branches: &[TypeId], choice: Choice, first: Peeked) -> Result<usize> {
        wire::write_count(choice.index, self.out);
        let Some(value) = choice.wrapped else { return self.value(branches[choice.index], first) };
        self.note(|changes| changes.converted += 1);
        let branch = branches[choice.index];
        let end = self.value(branch, value).map_err(|misfit| misfit.in_field(self.types.name(branch)))?;
        Ok(peek(self.json, end).at + 1)
    }

    /// Writes a value that more than one branch might take.
    #[inline(never)]
    fn contested(&mut self, id: TypeId, branches: &[TypeId], wrapped: Option<Choice>, first: Peeked) -> Result<usize> {
        if let Some(known) = self.recall(id, first) {
            return self.write_choice(branches, known?, first);
        }

        let (outer_changes, earlier_work) = (self.changes, self.work);
        let outcome = self.compare(branches, wrapped, first);
        self.changes = outer_changes;

        // Only a union inside one that is being compared is met again.
        if outer_changes.is_some() && self.work - earlier_work >= MIN_REMEMBERED_WORK {
            self.remember(id, first, &outcome);
        }
        match outcome {
            Ok(Best { end: Some(end), .. }) => Ok(end),
            Ok(Best { choice, .. }) => self.write_choice(branches, choice, first),
            Err(misfit) => Err(misfit),
        }
    }

    fn recall(&self, id: TypeId, first: Peeked) -> Option<Result<Choice>> {
        self.choices.as_ref()?.get(&(id, first.at)).cloned()
    }

    fn remember(&mut self, id: TypeId, first: Peeked, outcome: &Result<Best>) {
        let choices = self.choices.get_or_insert_default();
        if choices.len() == MAX_REMEMBERED_CHOICES {
            choices.clear();
        }
        choices.insert((id, first.at), outcome.as_ref().map(|best| best.choice).map_err(Clone::clone));
    }

    /// Tries each way to write the value, until one changes nothing.
    fn compare(&mut self, branches: &[TypeId], wrapped: Option<Choice>, first: Peeked) -> Result<Best> {
        let start = self.out.len();
        let mut trials = Trials::default();
        for choice in choices(self.types, branches, first.byte, wrapped) {
            self.changes = Some(Changes::default());
            match self.write_choice(branches, choice, first) {
                Ok(end) if self.changes == Some(Changes::default()) => return Ok(Best { choice, end: Some(end) }),
                Err(misfit) if self.has_given_up => return Err(misfit),
                result => trials.add(choice, result, self.changes),
            }
            self.out.truncate(start);
        }
        match trials.best {
            Some((_, choice)) => Ok(Best { choice, end: None }),
            None => Err(self.closest(branches, trials.failures, first)),
        }
    }

    /// The misfit of the branch that was most likely meant: the one that knows most of the names, or else got deepest.
    #[cold]
    fn closest(&mut self, branches: &[TypeId], failures: Vec<(Choice, Misfit)>, first: Peeked) -> Box<Misfit> {
        let mut names = Vec::new();
        if first.byte == b'{' {
            let end = text::members(self.json, first.at + 1, |member| {
                names.push(member.name);
                Ok(())
            });
            self.work += end.unwrap_or(self.json.len()) - first.at + names.len() * failures.len();
        }
        let likeness = |choice: &Choice| match &self.types[branches[choice.index]] {
            _ if choice.wrapped.is_some() => 1,
            Type::Record(record) | Type::Duration(record) => {
                let names = names.iter().filter(|name| !name.starts_with(b"_"));
                names.map(|name| if record.by_name.contains_key(&**name) { 1 } else { -1 }).sum()
            }
            _ => 0_isize,
        };
        // Of equals, `max_by_key` gives the last.
        let closest = failures.into_iter().rev().max_by_key(|(choice, misfit)| (likeness(choice), misfit.depth()));
        match closest {
            Some((_, misfit)) if misfit.depth() > 0 => misfit.into(),
            _ => misfit(format_args!("fits no branch of its union, where {} is expected", self.list(branches))),
        }
    }

    /// Gives such as "null, a long or `shop.Line`".
    #[cold]
    fn list(&self, branches: &[TypeId]) -> String {
        let describe = |&branch: &TypeId| match &self.types[branch] {
            Type::Record(_) => format!("the record `{}`", self.types.name(branch)),
            kind => expected(kind).to_owned(),
        };
        let mut listed: Vec<_> = branches.iter().take(MAX_LISTED_BRANCHES).map(describe).collect();
        listed.extend((branches.len() > MAX_LISTED_BRANCHES).then(|| "another branch".to_owned()));
        match listed.pop() {
            None => "no value at all".to_owned(),
            Some(only) if listed.is_empty() => only,
            Some(last) => format!("{} or {last}", listed.join(", ")),
        }
    }

    /// Notes how the scalar `text`, which has been written from `start` on, would differ if it were read back.
    #[inline(never)]
    pub fn note_scalar(&mut self, id: TypeId, text: &[u8], start: usize) {
        let kind = &self.types[id];
        if matches!(kind, Type::Null | Type::Boolean | Type::String | Type::UuidString | Type::Enum(_)) {
            return;
        }
        let bounds = Bounds { size: usize::MAX, depth: 0 };
        let shown = decode::decode(self.types, id, &self.out[start..], bounds).map(|datum| datum.json);
        let shown = shown.unwrap_or_default();
        // A few characters can stand for a long decimal, whose cost grows with the square of its length.
        self.work += shown.len().min(MAX_DIGITS).pow(2) / 64;
        if shown == text {
            return;
        }
        let number = text.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")).unwrap_or(text);
        let is_float = matches!(kind, Type::Float | Type::WideFloat | Type::Double);
        let is_rounded = is_float && is_number(number) && Number::parse(number) != Number::parse(&shown);
        // Where both would round, a double loses less than a float.
        let loss = if matches!(kind, Type::Double) { 1 } else { 2 };
        self.note(|changes| if is_rounded { changes.lost += loss } else { changes.converted += 1 });
    }
}
