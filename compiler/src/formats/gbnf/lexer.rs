//! Cuts GBNF into lexemes. It never fails: what is not GBNF becomes a lexeme that no rule takes.

use crate::source::Span;

/// The names of XGrammar's functions.
pub(super) const FUNCTIONS: [&str; 6] =
    ["Token", "ExcludeToken", "Regex", "Substring", "TagDispatch", "TokenTagDispatch"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lexeme {
    /// A rule's name at the start of a line, with its attributes and its `::=`.
    Head,
    /// A rule's name or a number.
    Word,
    /// The name of one of XGrammar's functions, such as `Token`.
    Function,
    String,
    Class,
    Token,
    Dot,
    Open,
    OpenLookahead,
    Close,
    OpenCount,
    CloseCount,
    Bar,
    Star,
    Plus,
    Question,
    Comma,
    Equals,
    /// A string, a class or a token without its last character.
    Unclosed,
    Invalid,
}

pub(super) struct Lexer<'a> {
    text: &'a str,
    at: usize,
    /// Whether only blanks lie between the start of the line and `at`.
    line_start: bool,
    /// Tells a name with dots in it, as XGrammar allows, from names beside `.` wildcards.
    is_one_name: &'a dyn Fn(&str) -> bool,
}

impl<'a> Lexer<'a> {
    /// Reads the part of `text` that `span` covers.
    pub fn new(text: &'a str, span: Span, is_one_name: &'a dyn Fn(&str) -> bool) -> Self {
        Self { text: &text[..span.end], at: span.start, line_start: span.start == 0, is_one_name }
    }

    /// The next lexeme and its length. `rest` starts with neither a blank nor a comment.
    fn read(&self, rest: &str) -> (Lexeme, usize) {
        if let Some(length) = self.line_start.then(|| head_length(rest)).flatten() {
            return (Lexeme::Head, length);
        }
        let single = match rest.as_bytes() {
            [b'"', ..] => return delimited(rest, Lexeme::String, b'"'),
            [b'[', ..] => return delimited(rest, Lexeme::Class, b']'),
            [b'<', ..] | [b'!', b'<', ..] => return delimited(rest, Lexeme::Token, b'>'),
            [b'(', b'=', ..] => return (Lexeme::OpenLookahead, 2),
            [b':', b':', b'=', ..] => return (Lexeme::Invalid, 3),
            [first, ..] if is_dotted_name_byte(*first) => return self.word(rest),
            [b'(', ..] => Lexeme::Open,
            [b')', ..] => Lexeme::Close,
            [b'{', ..] => Lexeme::OpenCount,
            [b'}', ..] => Lexeme::CloseCount,
            [b'|', ..] => Lexeme::Bar,
            [b'*', ..] => Lexeme::Star,
            [b'+', ..] => Lexeme::Plus,
            [b'?', ..] => Lexeme::Question,
            [b',', ..] => Lexeme::Comma,
            [b'=', ..] => Lexeme::Equals,
            _ => Lexeme::Invalid,
        };
        (single, rest.ceil_char_boundary(1))
    }

    fn word(&self, rest: &str) -> (Lexeme, usize) {
        let plain = rest.bytes().take_while(|&byte| is_name_byte(byte)).count();
        let starts_run = !self.text[..self.at].bytes().next_back().is_some_and(is_dotted_name_byte);
        if starts_run && rest[plain..].starts_with('.') && (self.is_one_name)(name_at(rest)) {
            return (Lexeme::Word, name_at(rest).len());
        }
        if plain == 0 { (Lexeme::Dot, 1) } else { (Lexeme::Word, plain) }
    }
}

impl Iterator for Lexer<'_> {
    type Item = (Lexeme, Span);

    fn next(&mut self) -> Option<Self::Item> {
        let rest = skip_blanks(&self.text[self.at..]);
        let start = self.text.len() - rest.len();
        self.line_start |= self.text[self.at..start].contains(['\n', '\r']);
        self.at = start;
        if rest.is_empty() {
            return None;
        }
        let (lexeme, length) = self.read(rest);
        self.at += length;
        self.line_start = false;
        Some((lexeme, Span { start, end: self.at }))
    }
}

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_')
}

fn is_dotted_name_byte(byte: u8) -> bool {
    is_name_byte(byte) || byte == b'.'
}

/// The name that `text` starts with, dots included.
pub(super) fn name_at(text: &str) -> &str {
    &text[..text.bytes().take_while(|&byte| is_dotted_name_byte(byte)).count()]
}

/// `text` without the whitespace and comments at its start.
pub(super) fn skip_blanks(mut text: &str) -> &str {
    loop {
        text = text.trim_start_matches([' ', '\t', '\r', '\n']);
        if !text.starts_with('#') {
            return text;
        }
        text = &text[line_length(text)..];
    }
}

fn line_length(text: &str) -> usize {
    text.find(['\n', '\r']).unwrap_or(text.len())
}

/// XGrammar's `[capture, lazy]` after a rule's name, brackets included; empty if there is none.
pub(super) fn attributes_at(text: &str) -> &str {
    let end = text.strip_prefix('[').and_then(|_| text[..line_length(text)].find(']'));
    end.map_or("", |end| &text[..=end])
}

fn head_length(text: &str) -> Option<usize> {
    let name = Some(name_at(text)).filter(|name| !name.is_empty())?;
    let rest = &text[name.len()..];
    let body = skip_blanks(&rest[attributes_at(rest).len()..]).strip_prefix("::=")?;
    Some(text.len() - body.len())
}

/// llama.cpp lets strings and classes hold line breaks. One that would swallow the head of a rule
/// is taken to be unclosed, so that a missing quote spoils only its own rule.
fn delimited(text: &str, lexeme: Lexeme, close: u8) -> (Lexeme, usize) {
    let mut escaped = false;
    for (at, byte) in text.bytes().enumerate().skip(1) {
        if byte == close && !escaped {
            return (lexeme, at + 1);
        }
        if byte == b'\n' {
            let line = text[at + 1..].trim_start_matches([' ', '\t']);
            let line = &line[..line_length(line)];
            if lexeme == Lexeme::Token || head_length(line).is_some() {
                return (Lexeme::Unclosed, at);
            }
        }
        escaped = byte == b'\\' && !escaped && lexeme != Lexeme::Token;
    }
    (Lexeme::Unclosed, text.len())
}
