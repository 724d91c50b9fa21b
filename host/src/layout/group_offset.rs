//! An offset in a consumer group, and the metadata with which weir says who committed it.

/// The whole metadata of an offset that format 1 committed together with state.
const FORMAT_1_WITH_STATE: &str = "weir.state.1";
/// The first word of the metadata in format 2.
const FORMAT_2: &str = "weir.2";

/// A committed offset in a consumer group.
#[derive(Clone, Debug, PartialEq)]
pub struct GroupOffset {
    pub offset: i64,
    pub committed_by: CommittedBy,
}

/// Who committed an offset, as its metadata says. An `owner` is the prefix of an application's internal topics.
#[derive(Clone, Debug, PartialEq)]
pub enum CommittedBy {
    /// A person, another program, or format 1 without state.
    None,
    /// Format 1, together with state.
    Format1WithState,
    /// A host that found no offset there, before it joined the group.
    Start { owner: String, topic_id: u128 },
    /// A task, as a copy of its position.
    Copy { owner: String, topic_id: u128 },
}

impl GroupOffset {
    /// Interprets an offset and its metadata, as Kafka gives them.
    pub fn read(offset: i64, metadata: &[u8]) -> Self {
        let committed_by = parse_metadata(offset, metadata).unwrap_or(CommittedBy::None);
        Self { offset, committed_by }
    }

    /// The metadata to commit with the offset.
    pub fn metadata(&self) -> String {
        let offset = self.offset;
        match &self.committed_by {
            CommittedBy::None => String::new(),
            CommittedBy::Format1WithState => FORMAT_1_WITH_STATE.into(),
            CommittedBy::Start { owner, topic_id } => format!("{FORMAT_2} start {owner} {topic_id:x} {offset}"),
            CommittedBy::Copy { owner, topic_id } => format!("{FORMAT_2} copy {owner} {topic_id:x} {offset}"),
        }
    }

    /// The prefix of the application that committed the offset, if the metadata names one.
    pub fn owner(&self) -> Option<&str> {
        match &self.committed_by {
            CommittedBy::Start { owner, .. } | CommittedBy::Copy { owner, .. } => Some(owner),
            CommittedBy::None | CommittedBy::Format1WithState => None,
        }
    }
}

/// Returns `None` unless weir wrote the metadata for this very offset.
fn parse_metadata(offset: i64, metadata: &[u8]) -> Option<CommittedBy> {
    let text = str::from_utf8(metadata).ok()?;
    if text == FORMAT_1_WITH_STATE {
        return Some(CommittedBy::Format1WithState);
    }

    let words: Vec<_> = text.split(' ').collect();
    let [FORMAT_2, kind, owner, topic_id, written_for] = words[..] else { return None };
    // A tool that moves an offset may keep its metadata.
    if written_for.parse() != Ok(offset) {
        return None;
    }

    let owner = owner.to_owned();
    let topic_id = u128::from_str_radix(topic_id, 16).ok()?;
    match kind {
        "start" => Some(CommittedBy::Start { owner, topic_id }),
        "copy" => Some(CommittedBy::Copy { owner, topic_id }),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn metadata_comes_back_unless_its_offset_was_moved() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let owner = "weir.shop-prod.a_b".to_owned();
            let topic_id = random.u128(..);
            let offset = random.i64(0..i64::MAX);
            let committed_by = if random.bool() {
                CommittedBy::Start { owner, topic_id }
            } else {
                CommittedBy::Copy { owner, topic_id }
            };
            let written = GroupOffset { offset, committed_by };
            let mut metadata = written.metadata().into_bytes();
            assert_eq!(GroupOffset::read(offset, &metadata), written);
            assert_eq!(GroupOffset::read(offset + 1, &metadata).committed_by, CommittedBy::None);
            metadata.insert(random.usize(..metadata.len()), 0xff);
            assert_eq!(GroupOffset::read(offset, &metadata).committed_by, CommittedBy::None);
        }
        assert_eq!(GroupOffset::read(3, b"weir.state.1").committed_by, CommittedBy::Format1WithState);
    }
}
