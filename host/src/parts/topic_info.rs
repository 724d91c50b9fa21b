//! What is known about a topic at run time, which decides whether a record can be written to it.

/// What the broker, and the stored layout, say about a topic.
#[derive(Clone, Debug)]
pub struct TopicInfo {
    /// Tells the topic from an earlier one of the same name.
    pub id: u128,
    pub partitions: i32,
    /// The size of the largest record that it takes, as `Record::size` measures it.
    pub max_record_bytes: usize,
    /// It is compacted, so it takes no record without a key.
    pub needs_key: bool,
    /// Why the broker refused what the current record gave.
    pub refusal: Option<WriteRefusal>,
    /// How long a changelog keeps a tombstone (`delete.retention.ms`), if that can be read.
    pub tombstone_millis: Option<i64>,
    /// It is the changelog of a stream whose state is from format 1, in which a `keyBy` value is its own text.
    pub keyed_by_text: bool,
}

/// Why the broker does not take a record.
#[derive(Clone, Debug, Default)]
pub struct WriteRefusal {
    pub reason: String,
    /// The record was too large.
    pub is_for_size: bool,
}

/// A topic of one partition that takes any record.
impl Default for TopicInfo {
    fn default() -> Self {
        Self {
            id: 0,
            partitions: 1,
            max_record_bytes: usize::MAX,
            needs_key: false,
            refusal: None,
            tombstone_millis: None,
            keyed_by_text: false,
        }
    }
}
