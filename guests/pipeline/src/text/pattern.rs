//! Regular expressions, which are compiled once and kept.

use std::cell::{OnceCell, RefCell};
use std::ops::Range;
use std::rc::Rc;

use fancy_regex::{Regex, RegexBuilder};
use foldhash::HashMap;

use super::java_syntax::{LINE_ENDS, translate};
use crate::failure::{Failure, Result};

const FLAGS: &str = "imsx";
/// Patterns can come from messages, so those that are kept are few, and each is small.
const MAX_KEPT: usize = 256;
const MAX_PATTERN_BYTES: usize = 64 << 10;
const MAX_COMPILED_BYTES: usize = 4 << 20;

thread_local! {
    static KEPT: RefCell<HashMap<String, Rc<Pattern>>> = RefCell::default();
}

/// A pattern of Java's. It is searched anywhere in a text.
pub struct Pattern {
    source: String,
    regex: Regex,
    /// For a text with a line end at its end, before which `$` matches too. That takes the slower engine.
    regex_for_lines: OnceCell<Regex>,
}

/// Where each group has matched. The first is the whole match.
pub type Groups = Vec<Option<Range<usize>>>;

impl Pattern {
    pub fn new(source: &str) -> Result<Rc<Self>> {
        if let Some(kept) = KEPT.with_borrow(|kept| kept.get(source).cloned()) {
            return Ok(kept);
        }
        let regex = compile(source, false)?;
        let pattern = Rc::new(Self { source: source.into(), regex, regex_for_lines: OnceCell::new() });
        KEPT.with_borrow_mut(|kept| {
            if kept.len() == MAX_KEPT {
                kept.clear();
            }
            kept.insert(source.into(), pattern.clone());
        });
        Ok(pattern)
    }

    /// `source` may be `/pattern/flags`, and `options` has further flags.
    pub fn with_options(source: &str, options: &str) -> Result<Rc<Self>> {
        if !are_flags(options) {
            return Err(Failure::new(format_args!("a pattern's options are some of `{FLAGS}`")));
        }
        match Self::between_slashes(source).unwrap_or((source, "")) {
            (source, "") if options.is_empty() => Self::new(source),
            (source, flags) => Self::new(&format!("(?{flags}{options}){source}")),
        }
    }

    /// Splits `/pattern/flags`.
    pub fn between_slashes(text: &str) -> Option<(&str, &str)> {
        text.strip_prefix('/')?.rsplit_once('/').filter(|(source, flags)| !source.is_empty() && are_flags(flags))
    }

    pub fn is_match(&self, text: &str) -> Result<bool> {
        self.regex_for(text)?.is_match(text).map_err(gave_up)
    }

    /// The first matches that do not overlap, at most `limit`. As in Java, an empty one may follow any other.
    pub fn find(&self, text: &str, limit: usize) -> Result<Vec<Groups>> {
        let regex = self.regex_for(text)?;
        let mut matches = Vec::new();
        let mut start = 0;
        while matches.len() < limit && start <= text.len() {
            let Some(captures) = regex.captures_from_pos(text, start).map_err(gave_up)? else { break };
            let groups: Groups = captures.iter().map(|group| group.map(|group| group.range())).collect();
            let whole = groups[0].clone().unwrap_or_default();
            let next_character = text[whole.end..].chars().next().map_or(1, char::len_utf8);
            start = whole.end + if whole.is_empty() { next_character } else { 0 };
            matches.push(groups);
        }
        Ok(matches)
    }

    /// The groups that have names, each with its number.
    pub fn names(&self) -> impl Iterator<Item = (usize, &str)> {
        self.regex.capture_names().enumerate().filter_map(|(number, name)| Some((number, name?)))
    }

    fn regex_for(&self, text: &str) -> Result<&Regex> {
        if !text.ends_with(LINE_ENDS) {
            return Ok(&self.regex);
        }
        if let Some(regex) = self.regex_for_lines.get() {
            return Ok(regex);
        }
        let regex = compile(&self.source, true)?;
        Ok(self.regex_for_lines.get_or_init(|| regex))
    }
}

fn are_flags(text: &str) -> bool {
    text.chars().all(|flag| FLAGS.contains(flag))
}

fn compile(source: &str, has_last_line_end: bool) -> Result<Regex> {
    if source.len() > MAX_PATTERN_BYTES {
        return Err(Failure::new(format_args!("a pattern has more than {MAX_PATTERN_BYTES} bytes")));
    }
    let built =
        RegexBuilder::new(&translate(source, has_last_line_end)).delegate_size_limit(MAX_COMPILED_BYTES).build();
    built.map_err(|error| {
        // A position would be one in the translated pattern.
        let cause = match error {
            fancy_regex::Error::ParseError(_, cause) => cause.to_string(),
            other => other.to_string(),
        };
        Failure::with_detail("a pattern is not valid", format_args!("{source:?}: {cause}"))
    })
}

fn gave_up(_: fancy_regex::Error) -> Failure {
    Failure::new("a pattern takes too many steps")
}
