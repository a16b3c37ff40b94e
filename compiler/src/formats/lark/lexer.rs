//! Cuts Lark into lexemes, and those into statements.

use super::syntax_error;
use crate::error::Error;
use crate::json::Document;
use crate::limits::Budget;
use crate::source::{Source, Span};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Lexeme {
    Name,
    Number,
    String,
    Regex,
    /// `<name>` or `<[1-5]>`.
    Token,
    Ignore,
    Import,
    Declare,
    Override,
    Extend,
    /// `%json` with its value, as an index into the documents.
    Json(usize),
    /// `%regex` with its value.
    Substrings(usize),
    /// `%lark` with its grammar in braces.
    Nested,
    /// `@name`.
    Reference,
    /// `%llguidance` or `%grammar_options`, with its value.
    Options(usize),
    Open,
    Close,
    OpenOptional,
    CloseOptional,
    OpenArguments,
    /// A brace before a number or a comma.
    OpenCount,
    CloseBrace,
    /// A tilde before a number.
    Times,
    /// Any other tilde.
    Not,
    And,
    Bar,
    Star,
    Plus,
    Question,
    Bang,
    Comma,
    Colon,
    Dot,
    Dots,
    Arrow,
    Equals,
    /// A string, a regex or a token without its last character.
    Unclosed,
    Invalid,
}

pub(super) struct Lexer<'a> {
    source: &'a Source,
    /// The source's text, up to the end of the grammar.
    text: &'a str,
    budget: &'a Budget,
    at: usize,
    /// A line that was read and turned out to start the next statement.
    ahead: Vec<(Lexeme, Span)>,
    count: usize,
}

impl<'a> Lexer<'a> {
    /// Reads the part of the source that `span` covers.
    pub fn new(source: &'a Source, span: Span, budget: &'a Budget) -> Self {
        let text = &source.text()[..span.end];
        Self { source, text, budget, at: span.start, ahead: Vec::new(), count: 0 }
    }

    /// The next statement; empty at the end. A line continues a statement if it starts with `|`,
    /// or lies in brackets and starts no statement itself.
    pub fn statement(
        &mut self,
        documents: &mut Vec<Document>,
    ) -> Result<Vec<(Lexeme, Span)>, Error> {
        use Lexeme::*;
        let mut line = std::mem::take(&mut self.ahead);
        let (mut statement, mut depth) = (Vec::new(), 0_usize);
        loop {
            for &(lexeme, span) in &line {
                match lexeme {
                    Open | OpenOptional | OpenArguments | OpenCount => depth += 1,
                    Close | CloseOptional | CloseBrace => depth = depth.saturating_sub(1),
                    _ => {}
                }
                self.budget.check_nesting(depth).map_err(|it| it.at(self.source.locate(span)))?;
            }
            statement.append(&mut line);
            line = self.line(documents)?;
            let is_head = |&(lexeme, _): &(Lexeme, Span)| matches!(lexeme, Colon | Ignore | Import);
            let continues = line.first().is_some_and(|&(first, _)| {
                statement.is_empty() || first == Bar || (depth > 0 && !line.iter().any(is_head))
            });
            if !continues {
                self.ahead = line;
                return Ok(statement);
            }
        }
    }

    /// The lexemes of the next line that has any.
    fn line(&mut self, documents: &mut Vec<Document>) -> Result<Vec<(Lexeme, Span)>, Error> {
        // What one lexeme costs over all passes, and what it and its expression occupy.
        const STEPS_PER_LEXEME: usize = 25;
        const BYTES_PER_LEXEME: usize = 192;
        let text = self.text;
        let mut line = Vec::new();
        loop {
            let rest = skip_blanks(&text[self.at..]);
            self.at = text.len() - rest.len();
            if rest.is_empty() || (rest.starts_with('\n') && !line.is_empty()) {
                return Ok(line);
            }
            if rest.starts_with('\n') {
                self.at += 1;
                continue;
            }
            let (lexeme, mut length) = self.read(rest, documents)?;
            if lexeme == Lexeme::Nested {
                length = self.nested_length(length)?;
            }
            let span = Span { start: self.at, end: self.at + length };
            self.at = span.end;
            self.count += 1;
            let searched = if lexeme == Lexeme::Unclosed { rest.len() } else { length };
            self.budget
                .spend(STEPS_PER_LEXEME + searched / 4)
                .and_then(|()| self.budget.check_memory(self.count * BYTES_PER_LEXEME))
                .map_err(|error| error.at(self.source.locate(span)))?;
            line.push((lexeme, span));
        }
    }

    /// The length of the `%lark` that starts here with `head` bytes, up to its closing brace.
    fn nested_length(&mut self, head: usize) -> Result<usize, Error> {
        let start = self.at;
        let (mut at, mut depth) = (start + head, 0_usize);
        loop {
            let rest = skip_blanks(&self.text[at..]);
            self.at = self.text.len() - rest.len();
            if rest.is_empty() || (depth == 0 && !rest.starts_with(['{', '\n'])) {
                let error = syntax_error("`%lark` takes a grammar between `{` and `}`");
                return Err(error.at(self.source.locate(Span { start, end: start + head })));
            }
            let (lexeme, length) = self.read(rest, &mut Vec::new())?;
            self.budget
                .spend(10 + if lexeme == Lexeme::Unclosed { rest.len() } else { length } / 4)?;
            at = self.at + length;
            match lexeme {
                Lexeme::OpenArguments | Lexeme::OpenCount => depth += 1,
                Lexeme::CloseBrace if depth == 1 => {
                    self.at = start;
                    return Ok(at - start);
                }
                Lexeme::CloseBrace => depth -= 1,
                _ => {}
            }
        }
    }

    /// The lexeme that `rest` starts with, and its length.
    fn read(&self, rest: &str, documents: &mut Vec<Document>) -> Result<(Lexeme, usize), Error> {
        let then =
            |test: fn(char) -> bool| rest[1..].trim_start_matches([' ', '\t']).starts_with(test);
        let single = match rest.as_bytes() {
            [b'"' | b'\'', ..] => return Ok(delimited(rest, Lexeme::String, "i")),
            [b'/', ..] => return Ok(delimited(rest, Lexeme::Regex, "imslux")),
            [b'<', ..] => return Ok(token(rest)),
            [b'%', ..] => return self.directive(rest, documents),
            [b'@', ..] if name_length(&rest[1..]) > 0 => {
                return Ok((Lexeme::Reference, 1 + name_length(&rest[1..])));
            }
            [b'-', b'>', ..] => return Ok((Lexeme::Arrow, 2)),
            [b'.', b'.', ..] => return Ok((Lexeme::Dots, 2)),
            [b':', b':', ..] => return Ok((Lexeme::Invalid, 2)),
            [b'0'..=b'9', ..] | [b'-', b'0'..=b'9', ..] => {
                let digits = rest[1..].bytes().take_while(u8::is_ascii_digit).count();
                return Ok((Lexeme::Number, 1 + digits));
            }
            [b'a'..=b'z' | b'A'..=b'Z' | b'_', ..] => return Ok((Lexeme::Name, name_length(rest))),
            [b'{', ..] if then(|next| next.is_ascii_digit() || next == ',') => Lexeme::OpenCount,
            [b'{', ..] => Lexeme::OpenArguments,
            [b'~', ..] if then(|next| next.is_ascii_digit() || next == '-') => Lexeme::Times,
            [b'~', ..] => Lexeme::Not,
            [b'}', ..] => Lexeme::CloseBrace,
            [b'(', ..] => Lexeme::Open,
            [b')', ..] => Lexeme::Close,
            [b'[', ..] => Lexeme::OpenOptional,
            [b']', ..] => Lexeme::CloseOptional,
            [b'&', ..] => Lexeme::And,
            [b'|', ..] => Lexeme::Bar,
            [b'*', ..] => Lexeme::Star,
            [b'+', ..] => Lexeme::Plus,
            [b'?', ..] => Lexeme::Question,
            [b'!', ..] => Lexeme::Bang,
            [b',', ..] => Lexeme::Comma,
            [b':', ..] => Lexeme::Colon,
            [b'.', ..] => Lexeme::Dot,
            [b'=', ..] => Lexeme::Equals,
            _ => Lexeme::Invalid,
        };
        Ok((single, rest.ceil_char_boundary(1)))
    }

    fn directive(
        &self,
        rest: &str,
        documents: &mut Vec<Document>,
    ) -> Result<(Lexeme, usize), Error> {
        let length = 1 + name_length(&rest[1..]);
        let lexeme = match &rest[1..length] {
            "ignore" => Lexeme::Ignore,
            "import" => Lexeme::Import,
            "declare" => Lexeme::Declare,
            "override" => Lexeme::Override,
            "extend" => Lexeme::Extend,
            "lark" => Lexeme::Nested,
            name @ ("json" | "regex" | "llguidance" | "grammar_options") => {
                let document = Document::parse_at(self.source, self.at + length, self.budget)?;
                let length = document.root().span().end - self.at;
                let kind = match name {
                    "json" => Lexeme::Json,
                    "regex" => Lexeme::Substrings,
                    _ => Lexeme::Options,
                };
                documents.push(document);
                return Ok((kind(documents.len() - 1), length));
            }
            _ => Lexeme::Invalid,
        };
        Ok((lexeme, length))
    }
}

/// `text` without spaces, comments and escaped line breaks at its start.
fn skip_blanks(mut text: &str) -> &str {
    const BLANKS: [char; 3] = [' ', '\t', '\r'];
    loop {
        text = text.trim_start_matches(BLANKS);
        if text.starts_with('#') || text.starts_with("//") {
            return &text[text.find('\n').unwrap_or(text.len())..];
        }
        let escaped = text.strip_prefix('\\').map(|rest| rest.trim_start_matches(BLANKS));
        match escaped.and_then(|rest| rest.strip_prefix('\n')) {
            Some(next_line) => text = next_line,
            None => return text,
        }
    }
}

/// As in llguidance, a name may hold hyphens; `a->b` is still an alias.
fn name_length(text: &str) -> usize {
    let is_inside = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-');
    let length = text.bytes().take_while(is_inside).count();
    length - usize::from(text[..length].ends_with('-') && text[length..].starts_with('>'))
}

/// Text between two of its first character, and then any `flags`. Only a regex with the flag `x`
/// may hold a line break.
fn delimited(text: &str, lexeme: Lexeme, flags: &str) -> (Lexeme, usize) {
    let mut escaped = false;
    let close = text.bytes().skip(1).position(|byte| {
        let ends =
            (byte == text.as_bytes()[0] && !escaped) || (byte == b'\n' && lexeme == Lexeme::String);
        escaped = byte == b'\\' && !escaped;
        ends
    });
    if let Some(close) = close {
        let (body, after) = text.split_at(close + 2);
        let flags = &after[..after.len() - after.trim_start_matches(|it| flags.contains(it)).len()];
        if !body.contains('\n') || flags.contains('x') {
            return (lexeme, body.len() + flags.len());
        }
    }
    (Lexeme::Unclosed, text.find('\n').unwrap_or(text.len()))
}

fn token(text: &str) -> (Lexeme, usize) {
    match text.find(['>', '\n']) {
        Some(end) if text[end..].starts_with('>') => (Lexeme::Token, end + 1),
        end => (Lexeme::Unclosed, end.unwrap_or(text.len())),
    }
}
