//! Reads JSON text. serde_json would respell its numbers, and refuse half a surrogate pair, which the host lets in.

use std::rc::Rc;

use super::number::Number;
use super::tree::{Object, Value};

/// Values are walked by recursion, so their depth is bounded.
const MAX_DEPTH: usize = 1024;
/// Room for so many members saves most objects from growing.
const TYPICAL_MEMBERS: usize = 7;

impl Value {
    /// Gives none for text that is not JSON, or is nested too deeply. Of members with one name, the last counts.
    pub fn parse(text: &str) -> Option<Self> {
        let mut parser = Parser { text, position: 0 };
        let value = parser.value(0)?;
        parser.peek().is_none().then_some(value)
    }
}

struct Parser<'a> {
    text: &'a str,
    position: usize,
}

impl Parser<'_> {
    /// Skips white space, and gives the byte after it.
    fn peek(&mut self) -> Option<u8> {
        self.skip_while(|byte| matches!(byte, b' ' | b'\t' | b'\n' | b'\r'));
        self.text.as_bytes().get(self.position).copied()
    }

    fn skip_while(&mut self, matches: impl Fn(u8) -> bool) -> usize {
        let count = self.text.as_bytes()[self.position..].iter().take_while(|&&byte| matches(byte)).count();
        self.position += count;
        count
    }

    /// Takes the next byte if it is one of these.
    fn take(&mut self, wanted: &[u8]) -> bool {
        let is_next = self.text.as_bytes().get(self.position).is_some_and(|byte| wanted.contains(byte));
        self.position += usize::from(is_next);
        is_next
    }

    fn take_after_space(&mut self, wanted: u8) -> bool {
        let is_next = self.peek() == Some(wanted);
        self.position += usize::from(is_next);
        is_next
    }

    fn value(&mut self, depth: usize) -> Option<Value> {
        match self.peek()? {
            b'"' => self.string().map(Value::String),
            b'{' if depth < MAX_DEPTH => self.object(depth + 1),
            b'[' if depth < MAX_DEPTH => self.array(depth + 1),
            b't' => self.word("true", true.into()),
            b'f' => self.word("false", false.into()),
            b'n' => self.word("null", Value::Null),
            _ => self.number(),
        }
    }

    fn word(&mut self, word: &str, value: Value) -> Option<Value> {
        self.text[self.position..].starts_with(word).then(|| {
            self.position += word.len();
            value
        })
    }

    fn object(&mut self, depth: usize) -> Option<Value> {
        let mut members = Object::with_capacity_and_hasher(TYPICAL_MEMBERS, Default::default());
        self.items(b'}', |parser| {
            let name = parser.string()?;
            parser.take_after_space(b':').then_some(())?;
            members.insert(name, parser.value(depth)?);
            Some(())
        })?;
        Some(members.into())
    }

    fn array(&mut self, depth: usize) -> Option<Value> {
        let mut items = Vec::new();
        self.items(b']', |parser| parser.value(depth).map(|item| items.push(item)))?;
        Some(items.into())
    }

    /// Reads from an opening bracket to `end`.
    fn items(&mut self, end: u8, mut read_item: impl FnMut(&mut Self) -> Option<()>) -> Option<()> {
        self.position += 1;
        if self.take_after_space(end) {
            return Some(());
        }
        loop {
            read_item(self)?;
            if !self.take_after_space(b',') {
                return self.take_after_space(end).then_some(());
            }
        }
    }

    fn number(&mut self) -> Option<Value> {
        let start = self.position;
        self.take(b"-");
        if !self.take(b"0") {
            self.digits()?;
        }
        if self.take(b".") {
            self.digits()?;
        }
        if self.take(b"eE") {
            self.take(b"+-");
            self.digits()?;
        }
        Some(Number::of_json(&self.text[start..self.position]).into())
    }

    fn digits(&mut self) -> Option<()> {
        (self.skip_while(|byte| byte.is_ascii_digit()) > 0).then_some(())
    }

    fn string(&mut self) -> Option<Rc<str>> {
        self.take_after_space(b'"').then_some(())?;
        let mut unescaped = String::new();
        loop {
            let start = self.position;
            self.skip_while(|byte| byte >= b' ' && byte != b'"' && byte != b'\\');
            let plain = &self.text[start..self.position];
            if self.take(b"\"") {
                return Some(if unescaped.is_empty() { plain.into() } else { (unescaped + plain).into() });
            }
            unescaped.push_str(plain);
            self.escape(&mut unescaped)?;
        }
    }

    /// Escapes of UTF-16 units are read together, since two may make one character.
    fn escape(&mut self, out: &mut String) -> Option<()> {
        let mut units = Vec::new();
        while let Some(rest) = self.text[self.position..].strip_prefix("\\u") {
            let digits = rest.get(..4).filter(|digits| digits.bytes().all(|byte| byte.is_ascii_hexdigit()))?;
            units.push(u16::from_str_radix(digits, 16).ok()?);
            self.position += "\\u0000".len();
        }
        if !units.is_empty() {
            out.push_str(&String::from_utf16_lossy(&units));
            return Some(());
        }

        out.push(match self.text[self.position..].strip_prefix('\\')?.chars().next()? {
            'b' => '\u{8}',
            'f' => '\u{c}',
            'n' => '\n',
            'r' => '\r',
            't' => '\t',
            itself @ ('"' | '\\' | '/') => itself,
            _ => return None,
        });
        self.position += "\\n".len();
        Some(())
    }
}
