//! Works out which trace someone means by a text.

use crate::message::TraceId;
use crate::message::traceparent::{SAMPLED_FLAG, Traceparent};

/// What may come along when an id is copied from JSON, a log or a chat.
const WRAPPING: [char; 8] = ['"', '\'', '`', '“', '”', '‘', '’', ','];
/// Lists show this much of an id.
const MIN_PREFIX_DIGITS: usize = 8;

/// A trace that is asked for.
#[derive(Clone, Debug)]
pub struct TraceQuery {
    /// The likeliest meaning comes first. There is at least one.
    pub(super) ids: Vec<TraceId>,
    /// The hex digits with which its id may start instead, in lower case.
    pub(super) prefix: Option<String>,
    /// What the form of the text adds to the news that the trace was not found.
    pub hint: Option<&'static str>,
}

impl TraceQuery {
    /// Takes a UUID, 32 hex digits or a `traceparent`. Any other text is a correlation value, or the start of an id.
    pub fn parse(text: &str) -> Result<Self, &'static str> {
        let bare = text.trim_matches(|it: char| it.is_whitespace() || WRAPPING.contains(&it));
        if let Some(id) = TraceId::parse(bare.as_bytes()) {
            return Ok(Self { ids: vec![id], prefix: None, hint: None });
        }
        if let Some(header) = Traceparent::parse(bare.as_bytes()) {
            let is_sampled = header.flags & SAMPLED_FLAG != 0;
            let hint = (!is_sampled).then_some("The flags of this traceparent say that it is not sampled.");
            return Ok(Self { ids: vec![header.span.trace_id], prefix: None, hint });
        }

        // The quotes may be part of a correlation value.
        let mut ids = Vec::from_iter([text, bare].iter().filter_map(|it| TraceId::of_correlation(it.as_bytes())));
        ids.dedup();
        if ids.is_empty() {
            return Err("an empty value or an id of zeroes names no trace");
        }
        let digits = bare.replace('-', "").to_ascii_lowercase();
        let is_prefix = digits.len() >= MIN_PREFIX_DIGITS && digits.bytes().all(|byte| byte.is_ascii_hexdigit());
        let hint = if is_prefix {
            "This was taken as the start of a trace id, and as the value of a manifest's `correlation`."
        } else {
            "This is no trace id or traceparent, so it was taken as the value of a manifest's `correlation`."
        };
        Ok(Self { ids, prefix: is_prefix.then_some(digits), hint: Some(hint) })
    }

    pub(super) fn may_mean(&self, id: TraceId) -> bool {
        self.ids.contains(&id) || self.prefix.as_ref().is_some_and(|it| hex::encode(id.to_bytes()).starts_with(it))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::message::random;

    #[test]
    fn an_id_is_found_by_any_start_of_eight_digits_or_more_however_it_was_copied() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let [id, other] = [(); 2].map(|()| TraceId::new(random.u128(1..)).unwrap());
            let start = &id.to_string()[..random.usize(MIN_PREFIX_DIGITS..=36)];
            for text in [start.into(), start.to_uppercase(), format!(" \"{start}\","), format!("“{start}”")] {
                let query = TraceQuery::parse(&text).unwrap();
                assert!(query.may_mean(id) && !query.may_mean(other), "{text}");
            }
            assert!(!TraceQuery::parse(&start[..MIN_PREFIX_DIGITS - 1]).unwrap().may_mean(id));

            let value = random::text(&mut random);
            if let Some(correlated) = TraceId::of_correlation(value.as_bytes()) {
                assert_eq!(TraceQuery::parse(&value).unwrap().ids[0], correlated, "{value:?}");
            }
        }
    }
}
