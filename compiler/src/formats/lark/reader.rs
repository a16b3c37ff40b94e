//! What the parser's actions do: decode literals and list the items.

use typed_arena::Arena;

use super::ast::{Count, Item, ItemId, Spelled};
use super::syntax_error;
use crate::error::{Error, Location, Warning, abridged};
use crate::formats::Context;

use crate::formats::token_ids::id_ranges;
use crate::grammar::TokenSet;
use crate::json::Document;
use crate::options::Dialect;
use crate::regular::{Node, NodeId, Operation, Syntax, Tree};
use crate::source::{Source, Span};

/// Stands for what has been reported as wrong.
const NOTHING: Item = Item::Choice(Vec::new());

/// The grammar's own source, or one that it imports from.
#[derive(Clone, Copy)]
pub(super) struct File<'r> {
    pub source: &'r Source,
    /// Spans count through the files as if they were one text, in which this one starts here.
    pub offset: usize,
    /// The import in the grammar's own source that leads here.
    pub import: Option<Span>,
}

pub(super) struct Reader<'r, 'c> {
    pub context: &'r mut Context<'c>,
    pub imported: &'r Arena<Source>,
    pub files: Vec<File<'r>>,
    pub items: Vec<(Item, Span)>,
    pub documents: Vec<Document>,
    pub tree: Tree,
}

impl<'r, 'c> Reader<'r, 'c> {
    pub fn new(context: &'r mut Context<'c>, imported: &'r Arena<Source>) -> Self {
        let files = vec![File { source: context.source, offset: 0, import: None }];
        let (items, documents) = Default::default();
        Self { context, imported, files, items, documents, tree: Tree::default() }
    }

    pub fn file_of(&self, span: Span) -> usize {
        self.files.partition_point(|file| file.offset <= span.start) - 1
    }

    /// The source that holds a span, and the span there.
    pub fn place(&self, span: Span) -> (&'r Source, Span) {
        let File { source, offset, .. } = self.files[self.file_of(span)];
        (source, Span { start: span.start - offset, end: span.end - offset })
    }

    /// The span in the grammar's own source that stands for any.
    pub fn at_home(&self, span: Span) -> Span {
        self.files[self.file_of(span)].import.unwrap_or(span)
    }

    pub fn slice(&self, span: Span) -> &'r str {
        let (source, span) = self.place(span);
        &source.text()[span.start..span.end]
    }

    pub fn locate(&self, span: Span) -> Location {
        let (source, span) = self.place(span);
        source.locate(span)
    }

    /// The context of the source that holds a span, and the span there.
    pub fn context_at(&mut self, span: Span) -> (Context<'_>, Span) {
        let (source, span) = self.place(span);
        (Context { source, findings: self.context.findings, ..*self.context }, span)
    }

    pub fn report(&mut self, span: Span, error: Error) {
        let (mut context, span) = self.context_at(span);
        context.report(span, error);
    }

    pub fn warn(&mut self, span: Span, warning: Warning) {
        let (mut context, span) = self.context_at(span);
        context.warn(span, warning);
    }

    pub fn add(&mut self, item: Item, span: Span) -> ItemId {
        self.items.push((item, span));
        self.items.len() - 1
    }

    pub fn join(
        &mut self,
        (parts, span): (Vec<ItemId>, Span),
        kind: fn(Vec<ItemId>) -> Item,
    ) -> ItemId {
        match *parts {
            [only] => only,
            _ => self.add(kind(parts), span),
        }
    }

    pub fn count(&mut self, min: Option<Span>, max: Option<Span>) -> Count {
        let [least, most] = [min, max].map(|span| span.map(|span| self.slice(span).parse()));
        let fault = match (least.unwrap_or(Ok(0)), most.transpose()) {
            (Ok(least), Ok(Some(most))) if most < least => "the least count is above the greatest",
            (Ok(least), Ok(most)) => return (least, most),
            _ => "a count is a number from 0 that fits in 64 bits",
        };
        let (first, last) = (min.or(max).unwrap_or_default(), max.or(min).unwrap_or_default());
        self.report(Span { start: first.start, end: last.end }, syntax_error(fault));
        (1, Some(1))
    }

    pub fn string(&mut self, span: Span) -> Item {
        let text = self.decode(span);
        if !self.slice(span).ends_with('i') {
            return Item::Text(text);
        }
        let spell = |node| Spelled::string(node, &text);
        // Folding would let `ſ` stand for `s`, and Lark would take a name that ends before it.
        let cases = text.chars().map(|it| match it.is_ascii_alphabetic() {
            true => format!("(?-i:[{}{}])", it.to_ascii_lowercase(), it.to_ascii_uppercase()),
            false => regex_syntax::escape(&it.to_string()),
        });
        self.pattern(&String::from_iter(cases), "i", spell, |_| span)
    }

    pub fn range(&mut self, first: Span, last: Span) -> Item {
        let ends = [first, last].map(|span| self.decode(span).parse::<char>());
        if let [Ok(first), Ok(last)] = ends
            && first <= last
        {
            let node = self.tree.add(Node::Class([(first, last)].into()));
            return Item::Pattern(Spelled::regex(node, "[a-z]".len() as u64));
        }
        let error = syntax_error("a range runs from one character up to another");
        self.report(Span { start: first.start, end: last.end }, error);
        NOTHING
    }

    pub fn regex(&mut self, span: Span) -> Item {
        let (pattern, flags) = self.slice(span)[1..].rsplit_once('/').unwrap_or_default();
        let offset = span.start + 1;
        // Lark has turned these escapes into their characters.
        let escapes: usize =
            [r"\n", r"\t", r"\r", r"\f"].iter().map(|it| pattern.matches(it).count()).sum();
        let spell = |node| Spelled::regex(node, (pattern.chars().count() - escapes) as u64);
        let place = |at: Span| Span { start: offset + at.start, end: offset + at.end };
        self.pattern(pattern, flags, spell, place)
    }

    /// A `%regex`, which matches any run of consecutive chunks of a text.
    pub fn substrings(&mut self, document: usize, span: Span) -> Item {
        let settings: Vec<_> = self.documents[document].root().members().collect();
        let chunks: Option<Vec<_>> = match settings[..] {
            [("substring_chunks", list)] if list.is_array() => {
                list.children().map(|chunk| chunk.as_str().map(String::from)).collect()
            }
            [(name @ ("substring_words" | "substring_chars"), text)] => text.as_str().map(|text| {
                let sort = |it: &char| (it.is_whitespace(), it.is_alphanumeric() || *it == '_');
                let is_one_chunk =
                    |a: &char, b: &char| name == "substring_words" && sort(a) == sort(b);
                Vec::from_iter(text.chars()).chunk_by(is_one_chunk).map(String::from_iter).collect()
            }),
            _ => None,
        };
        let Some(chunks) = chunks else {
            let help = "give `substring_chunks` as a list of strings, or `substring_words` or \
                        `substring_chars` as a string";
            self.report(span, syntax_error("this `%regex` names no substrings").with_help(help));
            return NOTHING;
        };
        let chunks = chunks.iter().map(|chunk| self.tree.text(chunk)).collect();
        let node = self.tree.add(Node::Set(Operation::Run, chunks));
        Item::Pattern(Spelled::regex(node, (span.end - span.start) as u64))
    }

    fn pattern(
        &mut self,
        text: &str,
        flags: &str,
        spell: impl Fn(NodeId) -> Spelled,
        place: impl Fn(Span) -> Span,
    ) -> Item {
        match self.tree.parse(text, Syntax::Python, flags, self.context.budget) {
            Ok(node) => Item::Pattern(spell(node).with_flags(flags.len())),
            Err(failure) => {
                self.report(place(failure.span), failure.error);
                NOTHING
            }
        }
    }

    pub fn token(&mut self, span: Span) -> Item {
        let text = self.slice(span);
        let Some(list) = text.strip_prefix("<[") else {
            return Item::Token { tokens: TokenSet::Named(text.to_owned()), negated: false };
        };
        let list = list.strip_suffix("]>").unwrap_or_default();
        let ids =
            if list == "*" { Some(Vec::new()) } else { id_ranges(list.trim_start_matches('^')) };
        let Some(ids) = ids else {
            let error = syntax_error(format!("`{}` is not a list of token ids", abridged(text)));
            let help = "write ids as in `<[5]>`, `<[1,5-9]>`, `<[^5]>` or `<[*]>`";
            self.report(span, error.with_help(help));
            return NOTHING;
        };
        Item::Token { tokens: TokenSet::Ids(ids), negated: list.starts_with(['^', '*']) }
    }

    /// The text of a string. As in Lark, a backslash that starts no escape stands for itself.
    fn decode(&mut self, span: Span) -> String {
        let quoted = self.slice(span).trim_end_matches('i');
        let mut rest = &quoted[1..quoted.len() - 1];
        let is_json = self.context.options.dialect == Dialect::Xgrammar;
        let mut text = String::new();
        while let Some(at) = rest.find('\\') {
            text.push_str(&rest[..at]);
            rest = &rest[at..];
            let start = span.start + quoted.len() - 1 - rest.len();
            let place = Span { start, end: start + 2 };
            let (character, length) = match rest.as_bytes().get(1) {
                Some(b'n') => ('\n', 2),
                Some(b'r') => ('\r', 2),
                Some(b't') => ('\t', 2),
                Some(b'f') => ('\x0C', 2),
                Some(&byte) if byte == b'\\' || byte == quoted.as_bytes()[0] => (byte.into(), 2),
                Some(b'/') if is_json => ('/', 2),
                Some(b'b') if is_json => ('\x08', 2),
                Some(b'x' | b'u' | b'U') => numeric_escape(rest).unwrap_or_else(|| {
                    let error = syntax_error("this escape is not a Unicode character")
                        .with_help("write `\\xE9`, `\\u00E9` or `\\U0001F600`");
                    self.report(place, error);
                    ('?', 2)
                }),
                _ => {
                    let message = "as in Lark, this backslash stands for itself";
                    let help = "write `\\\\` if that is meant, or an escape such as `\\x08`; the option \
                                `dialect=xgrammar` adds JSON's `\\/` and `\\b`";
                    self.warn(place, Warning::new("unknown-escape", message).with_help(help));
                    ('\\', 1)
                }
            };
            text.push(character);
            rest = &rest[length..];
        }
        text + rest
    }
}

/// The character that `\xE9`, `\u00E9`, `\U000000E9` or a pair of surrogates stands for, and the
/// length of that spelling.
fn numeric_escape(text: &str) -> Option<(char, usize)> {
    let number = |digits: Option<&str>| {
        let digits = digits.filter(|digits| !digits.starts_with('+'))?;
        u32::from_str_radix(digits, 16).ok()
    };
    let length = match text.as_bytes()[1] {
        b'x' => 4,
        b'u' => 6,
        _ => 10,
    };
    let code = number(text.get(2..length))?;
    char::from_u32(code).map(|character| (character, length)).or_else(|| {
        let low = number(text[length..].strip_prefix("\\u")?.get(..4))?;
        let pair = [u16::try_from(code).ok()?, u16::try_from(low).ok()?];
        Some((char::decode_utf16(pair).next()?.ok()?, length + 6))
    })
}
