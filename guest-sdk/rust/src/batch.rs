//! Reads the JSON objects that lie end to end in one of the WIT's batches.

use crate::bindings::weir::streams::types::Batch;

/// The text of each object, in order.
pub fn json_texts(batch: &Batch) -> impl Iterator<Item = &str> {
    let text = str::from_utf8(&batch.text).expect("the host sends UTF-8");
    let mut start = 0;
    batch.ends.iter().map(move |&end| {
        let json = &text[start..end as usize];
        start = end as usize;
        json
    })
}
