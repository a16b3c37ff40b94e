//! The JSON reader: strict RFC 8259, with an explicit stack of open containers.

use std::ops::Range;

use super::diagnose::{syntax, unexpected};
use super::{Content, Decimal, Document, Key, Node};
use crate::error::Error;
use crate::limits::Budget;
use crate::source::{Source, Span};

pub(super) fn read(source: &Source, start: usize, budget: &Budget) -> Result<Document, Error> {
    let mut reader = Reader {
        source,
        text: source.text(),
        at: start,
        document: Document::default(),
        open: Vec::new(),
        children: Vec::new(),
    };
    loop {
        budget.spend(8)?;
        budget.check_memory(reader.document.nodes.len() * size_of::<Node>())?;
        let start = skip_whitespace(reader.text, reader.at);
        let opened = reader.value()?;
        let here = || source.locate(Span { start, end: start + 1 });
        budget.check_nesting(reader.open.len()).map_err(|error| error.at(here()))?;
        if !reader.advance(opened)? {
            return Ok(reader.document);
        }
    }
}

pub(super) fn skip_whitespace(text: &str, at: usize) -> usize {
    let is_space = |byte: &&u8| matches!(byte, b' ' | b'\t' | b'\n' | b'\r');
    at + text.as_bytes()[at..].iter().take_while(is_space).count()
}

struct Reader<'s> {
    source: &'s Source,
    text: &'s str,
    at: usize,
    document: Document,
    open: Vec<Container>,
    /// The children so far of all open containers.
    children: Vec<u32>,
}

#[derive(Clone, Copy)]
struct Container {
    node: u32,
    first_child: usize,
    closer: u8,
}

impl Reader<'_> {
    /// The next byte that is not whitespace.
    fn peek(&mut self) -> Option<u8> {
        self.at = skip_whitespace(self.text, self.at);
        self.text.as_bytes().get(self.at).copied()
    }

    fn expect(&mut self, byte: u8, expected: &str) -> Result<(), Error> {
        if self.peek() != Some(byte) {
            return Err(unexpected(self.source, self.at, expected));
        }
        self.at += 1;
        Ok(())
    }

    fn error(&self, start: usize, message: &str) -> Error {
        syntax(self.source, Span { start, end: self.at }, message)
    }

    /// Reads a scalar or an opening bracket, with its name if it has one. True for a bracket.
    fn value(&mut self) -> Result<bool, Error> {
        let parent = self.open.last().copied();
        let key = match parent {
            Some(Container { closer: b'}', .. }) => self.name()?,
            _ => Key::Index(parent.map_or(0, |parent| self.children.len() - parent.first_child)),
        };
        let node = self.document.nodes.len() as u32;
        self.children.push(node);
        let first = self.peek();
        let start = self.at;
        let opened = matches!(first, Some(b'[' | b'{'));
        let content = match first {
            Some(b'"') => Content::String(self.string()?),
            Some(b'-' | b'0'..=b'9') => Content::Number(self.number()?),
            Some(b'[' | b'{') => {
                self.at += 1;
                let closer = if first == Some(b'[') { b']' } else { b'}' };
                self.open.push(Container { node, first_child: self.children.len(), closer });
                Content::Null
            }
            _ => self.word()?,
        };
        let parent = parent.map_or(0, |parent| parent.node);
        self.document.nodes.push(Node { content, span: Span { start, end: self.at }, parent, key });
        Ok(opened)
    }

    /// Moves to the next value, closing the containers that end first. False when none is left.
    fn advance(&mut self, mut just_opened: bool) -> Result<bool, Error> {
        while let Some(&container) = self.open.last() {
            if self.peek() == Some(container.closer) {
                self.at += 1;
                self.close(container)?;
                just_opened = false;
                continue;
            }
            if !just_opened {
                let comma = self.at;
                let is_object = container.closer == b'}';
                self.expect(b',', if is_object { "`,` or `}`" } else { "`,` or `]`" })?;
                if self.peek() == Some(container.closer) {
                    let span = Span { start: comma, end: comma + 1 };
                    let error = syntax(self.source, span, "JSON does not allow a trailing comma");
                    return Err(error.with_help("remove the comma"));
                }
            }
            return Ok(true);
        }
        Ok(false)
    }

    fn close(&mut self, container: Container) -> Result<(), Error> {
        self.open.pop();
        let document = &mut self.document;
        let children = &mut self.children[container.first_child..];
        let range = document.children.len()..document.children.len() + children.len();
        document.children.extend_from_slice(children);
        let content = if container.closer == b'}' {
            children.sort_by_key(|&child| document.name(child));
            let same = |pair: &&[u32]| document.name(pair[0]) == document.name(pair[1]);
            if let Some(pair) = children.windows(2).find(same) {
                let second = document.root().at(pair[1]);
                let message = format!("the key {:?} is repeated", second.name().unwrap_or(""));
                let error = syntax(self.source, second.name_span(), &message);
                return Err(error.with_help("readers disagree on which one counts: keep one"));
            }
            document.children.extend_from_slice(children);
            Content::Object(range)
        } else {
            Content::Array(range)
        };
        self.children.truncate(container.first_child);
        let node = &mut document.nodes[container.node as usize];
        node.content = content;
        node.span.end = self.at;
        Ok(())
    }

    fn name(&mut self) -> Result<Key, Error> {
        if self.peek() != Some(b'"') {
            return Err(unexpected(self.source, self.at, "a key in double quotes"));
        }
        let start = self.at;
        let key = Key::Name(self.string()?, Span { start, end: self.at });
        self.expect(b':', "`:`")?;
        Ok(key)
    }

    fn word(&mut self) -> Result<Content, Error> {
        let rest = &self.text[self.at..];
        let length = rest.bytes().take_while(u8::is_ascii_alphanumeric).count();
        let content = match &rest[..length] {
            "null" => Content::Null,
            "true" => Content::Bool(true),
            "false" => Content::Bool(false),
            _ => return Err(unexpected(self.source, self.at, "a JSON value")),
        };
        self.at += length;
        Ok(content)
    }

    fn number(&mut self) -> Result<Decimal, Error> {
        let start = self.at;
        let is_part = |byte: &u8| matches!(byte, b'0'..=b'9' | b'-' | b'+' | b'.' | b'e' | b'E');
        self.at += self.text[start..].bytes().take_while(is_part).count();
        let text = &self.text[start..self.at];
        Decimal::parse(text).ok_or_else(|| {
            if text.bytes().any(|byte| byte.is_ascii_digit()) {
                self.error(start, "this is not a JSON number, or its exponent is too large")
            } else {
                unexpected(self.source, start, "a JSON value")
            }
        })
    }

    /// Reads from the opening quote, and gives the decoded text's place in the document.
    fn string(&mut self) -> Result<Range<usize>, Error> {
        let (opening, first) = (self.at, self.document.strings.len());
        self.at += 1;
        loop {
            let rest = &self.text[self.at..];
            let is_plain = |&byte: &u8| byte >= b' ' && byte != b'"' && byte != b'\\';
            let plain = rest.bytes().take_while(is_plain).count();
            self.document.strings.push_str(&rest[..plain]);
            self.at += plain;
            match rest.as_bytes().get(plain) {
                Some(b'"') => break,
                Some(b'\\') => {
                    let character = self.escape()?;
                    self.document.strings.push(character);
                }
                None | Some(b'\n' | b'\r') => {
                    let error = self.error(opening, "this string is not closed on its line");
                    return Err(error.with_help("end it with `\"`; write a line break as `\\n`"));
                }
                Some(byte) => {
                    let error = self.error(self.at, "a control character must be escaped in JSON");
                    return Err(error.with_help(format!("write `\\u{byte:04x}`")));
                }
            }
        }
        self.at += 1;
        Ok(first..self.document.strings.len())
    }

    fn escape(&mut self) -> Result<char, Error> {
        let start = self.at;
        if let Some(unit) = self.code_unit() {
            let low = (0xD800..0xDC00).contains(&unit).then(|| self.code_unit()).flatten();
            let decoded = char::decode_utf16([unit].into_iter().chain(low)).next();
            let lone = || self.error(start, "this escape is only half of a surrogate pair");
            return decoded.and_then(Result::ok).ok_or_else(lone);
        }
        self.at += 2;
        Ok(match self.text.as_bytes().get(start + 1) {
            Some(&byte @ (b'"' | b'\\' | b'/')) => byte.into(),
            Some(b'b') => '\u{8}',
            Some(b'f') => '\u{c}',
            Some(b'n') => '\n',
            Some(b'r') => '\r',
            Some(b't') => '\t',
            _ => {
                let error = self.error(start, "JSON has no such escape");
                return Err(error.with_help("write a backslash as `\\\\`, in a pattern too"));
            }
        })
    }

    /// Reads `\uXXXX`, if that is next.
    fn code_unit(&mut self) -> Option<u16> {
        let digits = self.text[self.at..].strip_prefix("\\u")?.get(..4)?;
        let unit = digits.chars().try_fold(0, |sum, digit| Some(sum * 16 + digit.to_digit(16)?))?;
        self.at += 6;
        Some(unit as u16)
    }
}
