//! Translates a pattern of Java's for the fancy-regex crate, where the two differ. That crate finds the mistakes.

use std::str::Chars;

pub const LINE_ENDS: [char; 5] = ['\n', '\r', '\u{85}', '\u{2028}', '\u{2029}'];

const NO_LINE_END: &str = r"[^\n\r\x{85}\x{2028}\x{2029}]";
const LINE_END: &str = r"(?>\r\n|[\n-\r\x{85}\x{2028}\x{2029}])";
/// Neither of these two matches between `\r` and `\n`.
const START_OF_LINE: &str = r"(?:(?:\A|(?<=[\n\x{85}\x{2028}\x{2029}])|(?<=\r)(?!\n))(?!\z))";
const END_OF_LINE: &str = r"(?:\z|(?=[\r\x{85}\x{2028}\x{2029}])|(?<!\r)(?=\n))";
const END_OF_LAST_LINE: &str = r"(?:\z|(?=(?:\r\n?|[\x{85}\x{2028}\x{2029}])\z)|(?<!\r)(?=\n\z))";
const WORD_BOUNDARY: &str = "(?:(?<=[0-9A-Za-z_])(?![0-9A-Za-z_])|(?<![0-9A-Za-z_])(?=[0-9A-Za-z_]))";

/// The classes that are ASCII in Java, by their letter. Its capital is the opposite.
const CLASSES: [(char, &str); 5] = [
    ('d', "0-9"),
    ('w', "0-9A-Za-z_"),
    ('s', r"\x20\t-\r"),
    ('h', r"\x20\t\x{a0}\x{1680}\x{180e}\x{2000}-\x{200a}\x{202f}\x{205f}\x{3000}"),
    ('v', r"\n-\r\x{85}\x{2028}\x{2029}"),
];
/// The names in `\p{...}` that are ASCII in Java.
const POSIX_CLASSES: [(&str, &str); 13] = [
    ("Lower", "a-z"),
    ("Upper", "A-Z"),
    ("ASCII", r"\x00-\x7f"),
    ("Alpha", "A-Za-z"),
    ("Digit", "0-9"),
    ("Alnum", "0-9A-Za-z"),
    ("Punct", r"\x21-\x2f\x3a-\x40\x5b-\x60\x7b-\x7e"),
    ("Graph", r"\x21-\x7e"),
    ("Print", r"\x20-\x7e"),
    ("Blank", r"\x20\t"),
    ("Cntrl", r"\x00-\x1f\x7f"),
    ("XDigit", "0-9A-Fa-f"),
    ("Space", r"\x20\t-\r"),
];

/// The flags that change what the translation is.
#[derive(Clone, Copy, Default)]
struct Flags {
    is_multiline: bool,
    dot_is_all: bool,
    has_comments: bool,
    is_unicode: bool,
}

struct Translator<'a> {
    rest: Chars<'a>,
    out: String,
    flags: Flags,
    /// The flags that hold again after each open group.
    outer_flags: Vec<Flags>,
    open_classes: usize,
    end_of_text: &'static str,
}

/// Unless the text `has_last_line_end`, `$` can only match at its very end.
pub fn translate(pattern: &str, has_last_line_end: bool) -> String {
    let mut translator = Translator {
        rest: pattern.chars(),
        out: String::new(),
        flags: Flags::default(),
        outer_flags: Vec::new(),
        open_classes: 0,
        end_of_text: if has_last_line_end { END_OF_LAST_LINE } else { r"\z" },
    };
    while let Some(character) = translator.rest.next() {
        translator.translate(character);
    }
    translator.out
}

impl<'a> Translator<'a> {
    fn translate(&mut self, character: char) {
        match character {
            '\\' => self.escape(),
            ' ' | '\t'..='\r' if self.flags.has_comments => {}
            '#' if self.flags.has_comments => _ = self.take_until("\n"),
            '[' => self.open_class(),
            _ if self.open_classes > 0 => self.in_class(character),
            '(' => self.open_group(),
            ')' => {
                self.flags = self.outer_flags.pop().unwrap_or_default();
                self.out.push(')');
            }
            '.' => self.out += if self.flags.dot_is_all { "(?s:.)" } else { NO_LINE_END },
            '^' if self.flags.is_multiline => self.out += START_OF_LINE,
            '$' => self.out += if self.flags.is_multiline { END_OF_LINE } else { self.end_of_text },
            other => self.out.push(other),
        }
    }

    fn take(&mut self, prefix: &str) -> bool {
        self.rest.as_str().strip_prefix(prefix).map(|rest| self.rest = rest.chars()).is_some()
    }

    /// Takes `end` too. Without it, it takes all.
    fn take_until(&mut self, end: &str) -> &'a str {
        let (taken, rest) = self.rest.as_str().split_once(end).unwrap_or((self.rest.as_str(), ""));
        self.rest = rest.chars();
        taken
    }

    fn take_while(&mut self, max_count: usize, matches: fn(&u8) -> bool) -> &'a str {
        let text = self.rest.as_str();
        let (taken, rest) = text.split_at(text.bytes().take(max_count).take_while(matches).count());
        self.rest = rest.chars();
        taken
    }

    fn literal(&mut self, code: u32) {
        self.out += &format!(r"\x{{{code:x}}}");
    }

    fn class(&mut self, ranges: &str, is_negated: bool) {
        self.out += &format!("[{}{ranges}]", if is_negated { "^" } else { "" });
    }

    fn open_class(&mut self) {
        self.open_classes += 1;
        let opening = if self.take("^") { "[^" } else { "[" };
        self.out += opening;
        if self.take("]") {
            self.literal(']'.into());
        }
    }

    fn in_class(&mut self, character: char) {
        match character {
            ']' => self.open_classes -= 1,
            // Twice, these would be operators on sets.
            '~' => return self.literal('~'.into()),
            '-' if self.out.ends_with('-') => return self.literal('-'.into()),
            _ => {}
        }
        self.out.push(character);
    }

    /// Of a group's flags only `i` is passed on.
    fn open_group(&mut self) {
        let flags_before = self.flags;
        if !self.take("?") {
            self.outer_flags.push(flags_before);
            return self.out.push('(');
        }

        let letters = self.take_while(usize::MAX, |letter| b"imsxuUd-".contains(letter));
        let (set, cleared) = letters.split_once('-').unwrap_or((letters, ""));
        let value = |letter, before| (before || set.contains(letter)) && !cleared.contains(letter);
        self.flags = Flags {
            is_multiline: value('m', flags_before.is_multiline),
            dot_is_all: value('s', flags_before.dot_is_all),
            has_comments: value('x', flags_before.has_comments),
            is_unicode: value('U', flags_before.is_unicode),
        };
        let case = if cleared.contains('i') { "-i" } else { ["", "i"][usize::from(set.contains('i'))] };

        if !self.take(")") {
            self.outer_flags.push(flags_before);
            self.out += &format!("(?{case}");
        } else if !case.is_empty() {
            self.out += &format!("(?{case})");
        }
    }

    fn escape(&mut self) {
        let Some(letter) = self.rest.next() else { return self.out.push('\\') };
        let class = CLASSES.iter().find(|(name, _)| *name == letter.to_ascii_lowercase());
        match (letter, class) {
            ('d' | 'D' | 'w' | 'W' | 's' | 'S' | 'b' | 'B', _) if self.flags.is_unicode => {
                self.out.extend(['\\', letter])
            }
            (_, Some((_, ranges))) => self.class(ranges, letter.is_uppercase()),
            ('b', _) => self.out += WORD_BOUNDARY,
            ('B', _) => self.out += &format!("(?!{WORD_BOUNDARY})"),
            ('R', _) => self.out += LINE_END,
            ('Z', _) => self.out += self.end_of_text,
            ('Q', _) => self.take_until(r"\E").chars().for_each(|character| self.literal(character.into())),
            ('p' | 'P', _) if self.take("{") => self.property(letter),
            ('c', _) => {
                let control = self.rest.next().map_or(0, |letter| u32::from(letter) ^ 0x40);
                self.literal(control);
            }
            ('0', _) => self.octal(),
            ('u', _) => self.utf16(),
            _ if letter.is_ascii_alphanumeric() => self.out.extend(['\\', letter]),
            // Such as `\<` would mean something else.
            _ => self.literal(letter.into()),
        }
    }

    fn property(&mut self, letter: char) {
        let name = self.take_until("}");
        match POSIX_CLASSES.iter().find(|(posix_name, _)| *posix_name == name) {
            Some((_, ranges)) if !self.flags.is_unicode => self.class(ranges, letter == 'P'),
            _ => self.out += &format!(r"\{letter}{{{}}}", name.strip_prefix("Is").unwrap_or(name)),
        }
    }

    fn octal(&mut self) {
        let max_digits = if self.rest.as_str().starts_with(['0', '1', '2', '3']) { 3 } else { 2 };
        let digits = self.take_while(max_digits, |digit| (b'0'..=b'7').contains(digit));
        self.literal(u32::from_str_radix(digits, 8).unwrap_or(u32::MAX));
    }

    /// Two escapes may be the halves of one character.
    fn utf16(&mut self) {
        let mut units = Vec::new();
        loop {
            units.extend(u16::from_str_radix(self.take_while(4, u8::is_ascii_hexdigit), 16));
            if !matches!(units[..], [0xd800..=0xdbff]) || !self.take(r"\u") {
                break;
            }
        }
        let character = char::decode_utf16(units).next().and_then(Result::ok);
        self.literal(character.map_or(u32::MAX, u32::from));
    }
}
