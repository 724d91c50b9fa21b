//! Any input comes back from its dead letter, whatever the size of the topic.

use bytes::Bytes;

use super::headers::{FORMAT_HEADER, PACKED_FORMAT, PLAIN_FORMAT, text_header};
use super::*;
use crate::message::{Body, Message, Origin, Record, random};
use crate::parts::failure::FailureSite;
use crate::parts::side::Side;
use crate::parts::{TopicInfo, WriteRefusal};

fn written(record: &Record, topic: &TopicInfo) -> Option<Vec<Record>> {
    let origin = Origin { topic: "in".into(), partition: 1, offset: 7 };
    let message = Message::new(record.clone(), Body::Tombstone, origin, 0);
    let site = FailureSite::JoinSide(Side::Right);
    let cause = Cause { application: "a", version: "1", part: "p", site, error: "no" };
    Some(match encode(&message, &cause, topic)? {
        Encoded::Plain(dead_letter) => vec![dead_letter],
        Encoded::Packed(records) => records,
    })
}

fn noise(random: &mut fastrand::Rng, length: usize) -> Bytes {
    (0..length).map(|_| random.u8(..)).collect()
}

fn topic_taking(max_record_bytes: usize) -> TopicInfo {
    TopicInfo { max_record_bytes, ..TopicInfo::default() }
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
        let key = bytes();
        let value = bytes();
        let own = bytes();
        // A dead letter can itself be an input that fails.
        let headers =
            [text_header(FORMAT_HEADER, PACKED_FORMAT), text_header("weir.piece", "0"), (&b"own"[..], own.as_deref())];
        let timestamp = [None, Some(0), Some(5)][random.usize(..3)];
        let record = Record { key, value, headers: headers.into_iter().collect(), timestamp };
        let refusal = if random.u8(..5) == 0 { Some(WriteRefusal::default()) } else { None };
        let topic = TopicInfo { refusal, ..topic_taking(random.usize(1000..12_000)) };

        let mut records = written(&record, &topic).unwrap();
        assert!(records.iter().all(|record| record.size() <= topic.max_record_bytes));
        let mut dead_letter = records.pop().unwrap();
        assert!(!is_piece(&dead_letter));
        assert!(records.iter().all(|piece| is_piece(piece) && DeadLetter::read(piece).is_none()));
        assert_eq!(DeadLetter::read(&dead_letter).unwrap().is_whole(), records.is_empty());
        if let Some(mut pieces) = PieceCollector::wanted_by(&dead_letter) {
            random.shuffle(&mut records);
            for piece in &records {
                assert_eq!(pieces.joined(), None);
                pieces.offer(piece);
            }
            dead_letter = pieces.joined().unwrap();
        }
        let read = DeadLetter::read(&dead_letter).unwrap();
        assert_eq!((&read.record, read.is_whole(), read.side()), (&record, true, Side::Right));
        assert_eq!((read.header("error"), read.origin().unwrap().offset), (Some("no"), 7));
        forms.insert((read.header("format").unwrap().to_owned(), records.is_empty()));
    }
    assert_eq!(forms.len(), 3);
}

#[test]
fn pieces_are_found_among_those_of_other_letters_and_of_an_earlier_try() {
    let random = &mut fastrand::Rng::with_seed(2);
    let [own, other] = [0; 2].map(|_| Record { value: Some(noise(random, 9000)), ..Record::default() });
    let mut topic = written(&own, &topic_taking(2500)).unwrap()[..2].to_vec();
    topic.extend(written(&other, &topic_taking(1500)).unwrap());
    topic.extend(written(&own, &topic_taking(1500)).unwrap());
    let mut pieces = PieceCollector::wanted_by(topic.last().unwrap()).unwrap();
    topic.iter().for_each(|record| pieces.offer(record));
    assert_eq!(DeadLetter::read(&pieces.joined().unwrap()).unwrap().record, own);
}

#[test]
fn a_topic_too_small_for_the_headers_gets_nothing() {
    assert_eq!(written(&Record::default(), &topic_taking(300)), None);
}

#[test]
fn a_note_of_an_earlier_release_is_not_taken_for_a_tombstone() {
    let headers =
        [text_header(FORMAT_HEADER, PLAIN_FORMAT), text_header("weir.omitted", "30000")].into_iter().collect();
    let note = Record { headers, ..Record::default() };
    assert!(!DeadLetter::read(&note).unwrap().is_whole() && PieceCollector::wanted_by(&note).is_none());
}

#[test]
fn a_damaged_letter_never_gives_another_input() {
    let random = &mut fastrand::Rng::with_seed(3);
    let record = Record { value: Some(vec![b'x'; 5000].into()), ..Record::default() };
    let dead_letter = written(&record, &topic_taking(2000)).unwrap().remove(0);
    for _ in 0..1000 {
        let mut value = dead_letter.value.as_deref().unwrap().to_vec();
        random::damage(random, &mut value);
        let read = DeadLetter::read(&Record { value: Some(value.into()), ..dead_letter.clone() });
        assert!(read.is_none_or(|read| read.record == record));
    }
}
