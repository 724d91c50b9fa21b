//! A failed record with the facts of its failure, and the way back from there.
//!
//! Format 1: the part's input as it came, then headers of text, the first of which is `weir.format`.
//!
//! Format 2, for an input that does not fit in that: the same headers alone, and the input packed into
//! the value. If that does not fit either, the value goes ahead of the letter in pieces.

mod packed;

use std::str::FromStr;

pub use packed::{Pieces, is_piece};

use super::TopicInfo;
use crate::config::Config;
use crate::message::{Headers, Message, Origin, Record};

const FORMAT: &str = "weir.format";
const PLAIN: &str = "1";
const PACKED: &str = "2";
const SIDES: [&str; 2] = ["left", "right"];
/// The size of a record for a topic that has refused one, and so has a limit that is not known.
const CAUTIOUS_SIZE: usize = 16 << 10;

pub fn topic(config: &Config, application: &str) -> String {
    format!("{}.{application}.dead-letters", config.prefix())
}

pub(super) struct Cause<'a> {
    pub application: &'a str,
    pub version: &'a str,
    pub part: &'a str,
    pub side: Option<usize>,
    pub component: Option<&'a str>,
    pub error: &'a str,
}

pub(super) enum Written {
    /// It shares the input's key and value.
    Plain(Record),
    /// Any pieces, and then the letter. They must go to one partition.
    Packed(Vec<Record>),
}

/// Gives nothing if the topic cannot hold the input in any form.
pub(super) fn write(message: &Message, cause: &Cause, topic: &TopicInfo) -> Option<Written> {
    let Message { record, origin, .. } = message;
    let facts = [
        ("weir.application", Some(cause.application.to_owned())),
        ("weir.version", Some(cause.version.into())),
        ("weir.part", Some(cause.part.into())),
        ("weir.side", cause.side.map(|side| SIDES[side].into())),
        ("weir.component", cause.component.map(|digest| format!("sha256:{digest}"))),
        ("weir.topic", Some(origin.topic.to_string())),
        ("weir.partition", Some(origin.partition.to_string())),
        ("weir.offset", Some(origin.offset.to_string())),
        ("weir.timestamp", record.timestamp.map(|time| time.to_string())),
        ("weir.error", Some(cause.error.into())),
    ];
    let facts: Headers = facts.iter().filter_map(|(name, value)| Some(header(name, value.as_ref()?))).collect();
    if topic.refusal.is_some() {
        return packed::write(record, &facts, topic.largest.min(CAUTIOUS_SIZE)).map(Written::Packed);
    }
    let headers = record.headers.iter().chain([header(FORMAT, PLAIN)]).chain(facts.iter()).collect();
    // The time is that of the failure: the broker may refuse the record's own.
    let plain = Record { headers, timestamp: None, ..record.clone() };
    if plain.size() <= topic.largest {
        return Some(Written::Plain(plain));
    }
    packed::write(record, &facts, topic.largest).map(Written::Packed)
}

fn header<'a>(name: &'a str, value: &'a str) -> crate::message::headers::Header<'a> {
    (name.as_bytes(), Some(value.as_bytes()))
}

/// weir's headers, which follow those of the input.
struct Facts(Headers);

impl Facts {
    /// Also gives the headers before them.
    fn split(record: &Record) -> Option<(Headers, Self)> {
        let headers: Vec<_> = record.headers.iter().collect();
        let (own, facts) = headers.split_at(headers.iter().rposition(|(name, _)| *name == FORMAT.as_bytes())?);
        Some((own.iter().copied().collect(), Self(facts.iter().copied().collect())))
    }

    fn text(&self, name: &str) -> Option<&str> {
        str::from_utf8(self.0.get(&format!("weir.{name}"))?).ok()
    }

    fn number<T: FromStr>(&self, name: &str) -> Option<T> {
        self.text(name)?.parse().ok()
    }
}

/// A dead letter, taken apart.
pub struct DeadLetter {
    /// The part's input, if the letter [is whole](Self::is_whole).
    pub record: Record,
    is_whole: bool,
    facts: Facts,
}

impl DeadLetter {
    /// Gives nothing for a piece, and for a record that is no dead letter of a known format.
    pub fn read(letter: &Record) -> Option<Self> {
        let (own_headers, facts) = Facts::split(letter)?;
        let input = match (facts.text("format")?, &letter.value) {
            // Earlier releases left a note in place of an input that was too large.
            (PLAIN, _) if facts.text("omitted").is_some() => None,
            (PLAIN, _) => Some(Record { headers: own_headers, ..letter.clone() }),
            (PACKED, _) if is_piece(letter) => return None,
            (PACKED, Some(packed)) => Some(packed::unpack(packed)?),
            (PACKED, None) => None,
            _ => return None,
        };
        let is_whole = input.is_some();
        let record = Record { timestamp: facts.number("timestamp"), ..input.unwrap_or_default() };
        Some(Self { record, is_whole, facts })
    }

    /// Whether it holds its input. One that does not may have it in [`Pieces`].
    pub fn is_whole(&self) -> bool {
        self.is_whole
    }

    /// The header `weir.<name>`.
    pub fn fact(&self, name: &str) -> Option<&str> {
        self.facts.text(name)
    }

    pub fn origin(&self) -> Option<Origin> {
        Some(Origin {
            topic: self.fact("topic")?.into(),
            partition: self.facts.number("partition")?,
            offset: self.facts.number("offset")?,
        })
    }

    pub(super) fn side(&self) -> usize {
        usize::from(self.fact("side") == Some(SIDES[1]))
    }
}

#[cfg(test)]
mod tests {
    use bytes::Bytes;

    use super::*;
    use crate::message::{Body, random};

    fn written(record: &Record, topic: &TopicInfo) -> Option<Vec<Record>> {
        let origin = Origin { topic: "in".into(), partition: 1, offset: 7 };
        let message = Message { record: record.clone(), body: Body::Tombstone, origin, ordinal: 0 };
        let cause = Cause { application: "a", version: "1", part: "p", side: Some(1), component: None, error: "no" };
        Some(match write(&message, &cause, topic)? {
            Written::Plain(letter) => vec![letter],
            Written::Packed(records) => records,
        })
    }

    fn noise(random: &mut fastrand::Rng, length: usize) -> Bytes {
        (0..length).map(|_| random.u8(..)).collect()
    }

    fn taking(largest: usize) -> TopicInfo {
        TopicInfo { largest, ..TopicInfo::default() }
    }

    #[test]
    fn any_input_comes_back_from_records_that_fit() {
        let random = &mut fastrand::Rng::with_seed(1);
        let mut forms = std::collections::BTreeSet::new();
        for _ in 0..300 {
            let mut bytes = || match (random.u8(..4), random.usize(..9000)) {
                (0, _) => None,
                (1, length) => Some(Bytes::from(vec![b'x'; length])),
                (2, length) => Some(noise(random, length % 20)),
                (_, length) => Some(noise(random, length)),
            };
            let (key, value, own) = (bytes(), bytes(), bytes());
            // A letter can itself be an input that fails.
            let headers = [header(FORMAT, PACKED), header("weir.piece", "0"), (&b"own"[..], own.as_deref())];
            let timestamp = [None, Some(0), Some(5)][random.usize(..3)];
            let record = Record { key, value, headers: headers.into_iter().collect(), timestamp };
            let refusal = (random.u8(..5) == 0).then(Default::default);
            let topic = TopicInfo { refusal, ..taking(random.usize(1000..12_000)) };

            let mut records = written(&record, &topic).unwrap();
            assert!(records.iter().all(|record| record.size() <= topic.largest));
            let mut letter = records.pop().unwrap();
            assert!(!is_piece(&letter));
            assert!(records.iter().all(|piece| is_piece(piece) && DeadLetter::read(piece).is_none()));
            assert_eq!(DeadLetter::read(&letter).unwrap().is_whole(), records.is_empty());
            if let Some(mut pieces) = Pieces::wanted_by(&letter) {
                random.shuffle(&mut records);
                for piece in &records {
                    assert_eq!(pieces.joined(), None);
                    pieces.offer(piece);
                }
                letter = pieces.joined().unwrap();
            }
            let read = DeadLetter::read(&letter).unwrap();
            assert_eq!((&read.record, read.is_whole(), read.side()), (&record, true, 1));
            assert_eq!((read.fact("error"), read.origin().unwrap().offset), (Some("no"), 7));
            forms.insert((read.fact("format").unwrap().to_owned(), records.is_empty()));
        }
        assert_eq!(forms.len(), 3);
    }

    #[test]
    fn pieces_are_found_among_those_of_other_letters_and_of_an_earlier_try() {
        let random = &mut fastrand::Rng::with_seed(2);
        let [own, other] = [0; 2].map(|_| Record { value: Some(noise(random, 9000)), ..Record::default() });
        let mut topic = written(&own, &taking(2500)).unwrap()[..2].to_vec();
        topic.extend(written(&other, &taking(1500)).unwrap());
        topic.extend(written(&own, &taking(1500)).unwrap());
        let mut pieces = Pieces::wanted_by(topic.last().unwrap()).unwrap();
        topic.iter().for_each(|record| pieces.offer(record));
        assert_eq!(DeadLetter::read(&pieces.joined().unwrap()).unwrap().record, own);
    }

    #[test]
    fn a_topic_too_small_for_the_facts_gets_nothing() {
        assert_eq!(written(&Record::default(), &taking(300)), None);
    }

    #[test]
    fn a_note_of_an_earlier_release_is_not_taken_for_a_tombstone() {
        let headers = [header(FORMAT, PLAIN), header("weir.omitted", "30000")].into_iter().collect();
        let note = Record { headers, ..Record::default() };
        assert!(!DeadLetter::read(&note).unwrap().is_whole() && Pieces::wanted_by(&note).is_none());
    }

    #[test]
    fn a_damaged_letter_never_gives_another_input() {
        let random = &mut fastrand::Rng::with_seed(3);
        let record = Record { value: Some(vec![b'x'; 5000].into()), ..Record::default() };
        let letter = written(&record, &taking(2000)).unwrap().remove(0);
        for _ in 0..1000 {
            let mut value = letter.value.as_deref().unwrap().to_vec();
            random::damage(random, &mut value);
            let read = DeadLetter::read(&Record { value: Some(value.into()), ..letter.clone() });
            assert!(read.is_none_or(|read| read.record == record));
        }
    }
}
