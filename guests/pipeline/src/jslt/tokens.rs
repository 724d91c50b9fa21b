//! Splits a script into tokens.

use crate::value::Value;

const KEYWORDS: [&str; 9] = ["and", "or", "for", "if", "else", "let", "def", "import", "as"];
/// One that starts another comes after it.
const SYMBOLS: [&str; 21] =
    ["==", "!=", "<=", ">=", "<", ">", "=", "+", "-", "*", "/", "|", ".", ",", ":", "(", ")", "[", "]", "{", "}"];

#[derive(Clone, Debug, PartialEq)]
pub enum Token<'a> {
    /// A JSON scalar.
    Literal(Value),
    Name(&'a str),
    Variable(&'a str),
    /// Punctuation or a keyword.
    Symbol(&'a str),
    End,
}

/// A token, and where it starts.
pub struct Located<'a> {
    pub token: Token<'a>,
    pub place: Place,
}

#[derive(Clone, Copy)]
pub struct Place {
    /// It counts from 1.
    pub line: usize,
    pub byte: usize,
}

/// Why a script does not compile.
pub struct Mistake {
    pub place: Place,
    pub problem: String,
}

impl Place {
    pub fn mistake(self, problem: impl Into<String>) -> Mistake {
        Mistake { place: self, problem: problem.into() }
    }
}

impl Mistake {
    /// `text` is the script's.
    pub fn describe(&self, file: Option<&str>, text: &str) -> String {
        let column = 1 + text[..self.place.byte].chars().rev().take_while(|&character| character != '\n').count();
        let file = file.map(|file| format!(" in {file}")).unwrap_or_default();
        format!("{}{file} at line {}, column {column}", self.problem, self.place.line)
    }
}

/// The last is [`Token::End`].
pub fn tokens(text: &str) -> Result<Vec<Located<'_>>, Mistake> {
    let mut tokens = Vec::new();
    let mut place = Place { line: 1, byte: 0 };
    while let Some(first) = text[place.byte..].chars().next() {
        let rest = &text[place.byte..];
        let length = if first.is_whitespace() {
            first.len_utf8()
        } else if rest.starts_with("//") {
            rest.find('\n').unwrap_or(rest.len())
        } else {
            let (token, length) = first_token(rest, first).map_err(|problem| place.mistake(problem))?;
            tokens.push(Located { token, place });
            length
        };
        place = Place { line: place.line + rest[..length].matches('\n').count(), byte: place.byte + length };
    }
    tokens.push(Located { token: Token::End, place });
    Ok(tokens)
}

/// Gives its length too. Of a number and a name, the longer counts.
fn first_token(text: &str, first: char) -> Result<(Token<'_>, usize), String> {
    if first == '"' {
        return string(text).ok_or_else(|| "this string is not closed, or has an escape that JSON lacks".into());
    }
    if let Some(name) = text.strip_prefix('$').map(name_at).filter(|name| !name.is_empty()) {
        return Ok((Token::Variable(name), 1 + name.len()));
    }

    let (name, number) = (name_at(text), number_at(text));
    let word = if number.len() >= name.len() { number } else { name };
    if word.is_empty() || word == "-" {
        let symbol = SYMBOLS.iter().find(|symbol| text.starts_with(**symbol));
        return symbol.map(|symbol| (Token::Symbol(symbol), symbol.len())).ok_or(format!("{first:?} has no meaning"));
    }
    let token = match Value::parse(word) {
        Some(scalar) => Token::Literal(scalar),
        None if KEYWORDS.contains(&word) => Token::Symbol(word),
        None => Token::Name(word),
    };
    Ok((token, word.len()))
}

fn name_at(text: &str) -> &str {
    &text[..text.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(byte)).count()]
}

/// The longest number at the start of the text, or nothing.
fn number_at(text: &str) -> &str {
    let digits_after = |start: usize, prefixes: &[&str]| {
        let prefix = prefixes.iter().find(|prefix| text[start..].starts_with(**prefix))?;
        let digits = text[start + prefix.len()..].bytes().take_while(u8::is_ascii_digit).count();
        (digits > 0).then_some(start + prefix.len() + digits)
    };
    let Some(whole) = digits_after(0, &["-", ""]) else { return "" };
    let fraction = digits_after(whole, &["."]).unwrap_or(whole);
    &text[..digits_after(fraction, &["e+", "e-", "e", "E+", "E-", "E"]).unwrap_or(fraction)]
}

/// Unlike JSON's, it may have line ends and tabs in it.
fn string(text: &str) -> Option<(Token<'_>, usize)> {
    let mut json = String::new();
    let mut is_escaped = false;
    for (byte, character) in text.char_indices() {
        match character {
            '\0'..' ' if !is_escaped => json += &format!("\\u{:04x}", u32::from(character)),
            _ => json.push(character),
        }
        if character == '"' && byte > 0 && !is_escaped {
            return Some((Token::Literal(Value::parse(&json)?), byte + 1));
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    None
}
