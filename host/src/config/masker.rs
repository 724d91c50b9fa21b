//! Finds secrets in text, all in one pass, and puts a mask in their place.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::{AhoCorasick, AhoCorasickKind};

/// What stands in the place of a secret.
pub const MASK: &str = "***";

/// One spelling of a secret.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Pattern {
    pub text: String,
    pub scope: Scope,
}

/// Which occurrences of a pattern are masked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    Anywhere,
    /// Only those that are no part of a longer number, id or word.
    WholeWord,
}

/// A set of patterns, compiled for searching.
#[derive(Debug, Default)]
pub struct Masker {
    patterns: Vec<Pattern>,
    /// Its pattern ids are indexes in `patterns`. With no patterns there is none.
    searcher: Option<AhoCorasick>,
}

impl Masker {
    pub fn new(patterns: BTreeSet<Pattern>) -> Self {
        if patterns.is_empty() {
            return Self::default();
        }
        // The default, a DFA, takes up to a kilobyte for each byte of a pattern, and a secret may be a whole key file.
        let searcher = AhoCorasick::builder()
            .kind(Some(AhoCorasickKind::ContiguousNFA))
            .build(patterns.iter().map(|pattern| &pattern.text))
            .expect("a config is far smaller than the gigabytes of patterns that the searcher can hold");
        Self { patterns: patterns.into_iter().collect(), searcher: Some(searcher) }
    }

    pub fn patterns(&self) -> &[Pattern] {
        &self.patterns
    }

    /// Secrets that overlap get one mask together, so that no piece of either shows.
    pub fn mask<'t>(&self, text: &'t str) -> Cow<'t, str> {
        let secret_ranges = self.secret_ranges(text);
        if secret_ranges.is_empty() {
            return Cow::Borrowed(text);
        }

        let mut masked = String::with_capacity(text.len());
        let mut copied_to = 0;
        for range in secret_ranges {
            masked.push_str(&text[copied_to..range.start]);
            masked.push_str(MASK);
            copied_to = range.end;
        }
        masked.push_str(&text[copied_to..]);
        Cow::Owned(masked)
    }

    /// The ranges to mask, in order and with those that overlap joined.
    fn secret_ranges(&self, text: &str) -> Vec<Range<usize>> {
        let Some(searcher) = &self.searcher else { return Vec::new() };
        let mut ranges: Vec<Range<usize>> = Vec::new();
        for found in searcher.find_overlapping_iter(text) {
            let mut range = found.range();
            let scope = self.patterns[found.pattern().as_usize()].scope;
            if scope == Scope::WholeWord && !is_whole_word(text, &range) {
                continue;
            }
            // Matches come in the order of their ends, so a long one can reach back over several.
            while let Some(overlapped) = ranges.pop_if(|earlier| earlier.end > range.start) {
                range.start = range.start.min(overlapped.start);
            }
            ranges.push(range);
        }
        ranges
    }
}

fn is_whole_word(text: &str, range: &Range<usize>) -> bool {
    let before = &text[..range.start];
    let after = &text[range.end..];

    // With a minus sign it is another number.
    if before.ends_with('-') {
        return false;
    }
    // The letter of an escape in quoted text does not begin a word.
    let follows_escape = ["\\n", "\\r", "\\t"].iter().any(|escape| before.ends_with(escape));
    if !follows_escape && continues_word(before.chars().rev()) {
        return false;
    }
    !continues_word(after.chars())
}

/// Whether the characters beside a match, nearest first, belong to one number, id or word with it.
fn continues_word(mut beside: impl Iterator<Item = char>) -> bool {
    match beside.next() {
        Some('.' | '-' | '_') => beside.next().is_some_and(|next| next.is_ascii_alphanumeric()),
        Some(nearest) => nearest.is_ascii_alphanumeric(),
        None => false,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masker(secrets: &[&str]) -> Masker {
        Masker::new(secrets.iter().map(|&text| Pattern { text: text.into(), scope: Scope::Anywhere }).collect())
    }

    #[test]
    fn secrets_that_overlap_are_masked_whole() {
        assert_eq!(masker(&["open-sesame", "sesame-seed"]).mask("<open-sesame-seed>"), "<***>");
        assert_eq!(masker(&["abab"]).mask("<ababab>"), "<***>");
        assert_eq!(masker(&["user", "pass", "a user:pass!"]).mask("<a user:pass!>"), "<***>");
    }

    #[test]
    fn secrets_that_only_touch_get_a_mask_each() {
        assert_eq!(masker(&["user", "päss"]).mask("éuserpässé"), "é******é");
    }

    #[test]
    fn text_without_a_secret_is_not_copied() {
        assert!(matches!(masker(&["user"]).mask("plain"), Cow::Borrowed("plain")));
        assert!(matches!(masker(&[]).mask("plain"), Cow::Borrowed("plain")));
    }
}
