//! What the parser's actions do: decode literals and list the items.

use super::ast::{Count, Item, ItemId};
use super::syntax_error;
use crate::error::{Warning, abridged};
use crate::formats::Context;
use crate::formats::token_ids::id_ranges;
use crate::grammar::TokenSet;
use crate::regular::{Node, Syntax, Tree};
use crate::source::Span;

/// Stands for what has been reported as wrong.
const NOTHING: Item = Item::Choice(Vec::new());

pub(super) struct Reader<'r, 'c> {
    pub context: &'r mut Context<'c>,
    pub items: Vec<(Item, Span)>,
    pub tree: Tree,
}

impl<'c> Reader<'_, 'c> {
    pub fn slice(&self, span: Span) -> &'c str {
        &self.context.source.text()[span.start..span.end]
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
        self.context.report(Span { start: first.start, end: last.end }, syntax_error(fault));
        (1, Some(1))
    }

    pub fn string(&mut self, span: Span) -> Item {
        let text = self.decode(span);
        if !self.slice(span).ends_with('i') {
            return Item::Text(text);
        }
        self.pattern(&regex_syntax::escape(&text), "i", |_| span)
    }

    pub fn range(&mut self, first: Span, last: Span) -> Item {
        let ends = [first, last].map(|span| self.decode(span).parse::<char>());
        if let [Ok(first), Ok(last)] = ends
            && first <= last
        {
            return Item::Pattern(self.tree.add(Node::Class([(first, last)].into())));
        }
        let error = syntax_error("a range runs from one character up to another");
        self.context.report(Span { start: first.start, end: last.end }, error);
        NOTHING
    }

    pub fn regex(&mut self, span: Span) -> Item {
        let (pattern, flags) = self.slice(span)[1..].rsplit_once('/').unwrap_or_default();
        let offset = span.start + 1;
        self.pattern(pattern, flags, |at| Span { start: offset + at.start, end: offset + at.end })
    }

    fn pattern(&mut self, text: &str, flags: &str, place: impl Fn(Span) -> Span) -> Item {
        match self.tree.parse(text, Syntax::Python, flags, self.context.budget) {
            Ok(node) => Item::Pattern(node),
            Err(failure) => {
                self.context.report(place(failure.span), failure.error);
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
            self.context.report(span, error.with_help(help));
            return NOTHING;
        };
        Item::Token { tokens: TokenSet::Ids(ids), negated: list.starts_with(['^', '*']) }
    }

    /// The text of a string. As in Lark, a backslash that starts no escape stands for itself.
    fn decode(&mut self, span: Span) -> String {
        let quoted = self.slice(span).trim_end_matches('i');
        let mut rest = &quoted[1..quoted.len() - 1];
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
                Some(b'x' | b'u' | b'U') => numeric_escape(rest).unwrap_or_else(|| {
                    let error = syntax_error("this escape is not a Unicode character")
                        .with_help("write `\\xE9`, `\\u00E9` or `\\U0001F600`");
                    self.context.report(place, error);
                    ('?', 2)
                }),
                _ => {
                    let message = "as in Lark, this backslash stands for itself";
                    let help = "write `\\\\` if that is meant, or an escape such as `\\x08`";
                    self.context
                        .warn(place, Warning::new("unknown-escape", message).with_help(help));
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
