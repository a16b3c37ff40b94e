//! Decodes strings, character classes and token terminals.

use regex_syntax::hir::ClassUnicode;

use super::builder::Builder;
use super::portability::Construct;
use super::{abridged, syntax_error};
use crate::error::{Error, Warning};
use crate::formats::token_ids::id_ranges;
use crate::grammar::{ExprId, Grammar, TokenSet};
use crate::options::Dialect;
use crate::regular;
use crate::source::Span;

const ONE_ESCAPE: &str = "write a character above U+FFFF as one escape, such as `\\U0001F600`";

#[derive(Clone, Copy, PartialEq)]
enum Inside {
    String,
    Class,
}

impl Builder<'_, '_> {
    pub fn any_character(&mut self) -> ExprId {
        self.grammar.chars([('\0', char::MAX)])
    }

    pub fn string(&mut self, span: Span) -> ExprId {
        match self.decode_string(span) {
            text if text.is_empty() => Grammar::EMPTY,
            text => self.grammar.literal(text),
        }
    }

    pub fn decode_string(&mut self, span: Span) -> String {
        let mut rest = Span { start: span.start + 1, end: span.end - 1 };
        let mut text = String::new();
        while rest.start < rest.end {
            let start = rest.start;
            let code = self.character(&mut rest, Inside::String);
            if let Some(character) = char::from_u32(code) {
                text.push(character);
            } else {
                let error = syntax_error(format!("U+{code:04X} is not a Unicode character"))
                    .with_help(ONE_ESCAPE);
                self.report(Span { start, end: rest.start }, error);
            }
        }
        text
    }

    pub fn class(&mut self, span: Span) -> ExprId {
        if let Some(&shared) = self.property_classes.get(self.slice(span)) {
            return shared;
        }
        let negated = self.slice(span).starts_with("[^");
        let mut rest = Span { start: span.start + 1 + usize::from(negated), end: span.end - 1 };
        if rest.start == rest.end && self.dialect() == Dialect::LlamaCpp {
            self.constructs.note(Construct::EmptyClass, span);
            let message = "as in llama.cpp, a class with no members matches the empty string";
            let help = "write `.` for any character, and `\\]` for a bracket in a class";
            self.warn(span, Warning::new("suspicious-class", message).with_help(help));
            return Grammar::EMPTY;
        }
        let (mut ranges, mut properties) = (Vec::new(), ClassUnicode::empty());
        while rest.start < rest.end {
            match self.property(&mut rest) {
                Some(property) => properties.union(&property),
                None => ranges.push(self.range(&mut rest, negated)),
            }
        }
        let mut class = regular::class_of(&ranges);
        class.union(&properties);
        if negated {
            class = regular::negated(class);
        }
        let expr = self.grammar.chars(class.iter().map(|range| (range.start(), range.end())));
        if !properties.ranges().is_empty() {
            self.property_classes.insert(self.slice(span), expr);
        }
        expr
    }

    /// Takes `a` or `a-z` from the start of `rest`.
    fn range(&mut self, rest: &mut Span, negated: bool) -> (u32, u32) {
        let start = rest.start;
        let first = self.character(rest, Inside::Class);
        let mut last = first;
        if self.slice(*rest).len() > 1 && self.slice(*rest).starts_with('-') {
            rest.start += 1;
            last = self.character(rest, Inside::Class);
        }
        let span = Span { start, end: rest.start };
        // Grammars made from UTF-16 patterns rule out all surrogates, which does what they mean.
        let may_be_void = negated && first < last;
        if last < first {
            let message = format!("the range `{}` runs backwards", abridged(self.slice(span)));
            let help = "swap its ends, or write `\\-` for a hyphen";
            self.constructs.note(Construct::BackwardRange, span);
            match self.dialect() {
                Dialect::Xgrammar => self.report(span, syntax_error(message).with_help(help)),
                Dialect::LlamaCpp => {
                    let message = format!("{message}, so it matches nothing");
                    self.warn(span, Warning::new("suspicious-class", message).with_help(help));
                }
            }
        } else if !may_be_void && holds_no_character(first, last) {
            let message = format!("`{}` names no Unicode character", abridged(self.slice(span)));
            self.warn(span, Warning::new("suspicious-class", message).with_help(ONE_ESCAPE));
        }
        (first, last)
    }

    /// Takes `\p{Name}` or `\P{Name}` from the start of `rest`, if it is there.
    fn property(&mut self, rest: &mut Span) -> Option<ClassUnicode> {
        // Reading and merging a property's several hundred ranges.
        const STEPS: usize = 20_000;
        let text = self.slice(*rest);
        if !text.starts_with("\\p{") && !text.starts_with("\\P{") {
            return None;
        }
        let length = text.find('}').map_or(text.len(), |close| close + 1);
        let span = Span { start: rest.start, end: rest.start + length };
        rest.start = span.end;
        self.constructs.note(Construct::Property, span);
        let parsed = match self.context.budget.spend(STEPS) {
            Ok(()) => regular::known_class(&text[..length]),
            // The budget's error is returned after this rule.
            Err(_) => return Some(ClassUnicode::empty()),
        };
        Some(match parsed {
            Some(class) => class,
            None => {
                let message = format!("`{}` is not a Unicode property", abridged(&text[..length]));
                let help = "properties are written as in `\\p{L}`, `\\p{Greek}` or `\\P{Nd}`";
                self.report(span, syntax_error(message).with_help(help));
                ClassUnicode::empty()
            }
        })
    }

    /// Takes one character or escape from the start of `rest`, and returns its code point.
    fn character(&mut self, rest: &mut Span, inside: Inside) -> u32 {
        let (text, start) = (self.slice(*rest), rest.start);
        let mut characters = text.chars();
        let (first, second) = (characters.next().unwrap_or_default(), characters.next());
        let (Some(letter), '\\') = (second, first) else {
            rest.start += first.len_utf8();
            if matches!(first, '\n' | '\r' | '\0') {
                let construct =
                    if first == '\0' { Construct::RawNul } else { Construct::RawLineBreak };
                self.constructs.note(construct, Span { start, end: rest.start });
            }
            return first.into();
        };
        rest.start += 1 + letter.len_utf8();
        if matches!(letter, 'x' | 'u' | 'U') {
            return self.hex_digits(rest, letter);
        }
        let span = Span { start, end: rest.start };
        match simple_escape(letter, inside) {
            Some((character, construct)) => {
                if let Some(construct) = construct {
                    self.constructs.note(construct, span);
                }
                character.into()
            }
            None => {
                self.report(span, unknown_escape(letter));
                letter.into()
            }
        }
    }

    /// Takes the digits that follow `\x`, `\u` or `\U`.
    fn hex_digits(&mut self, rest: &mut Span, letter: char) -> u32 {
        let (text, start) = (self.slice(*rest), rest.start - 2);
        let found = text.bytes().take_while(u8::is_ascii_hexdigit).count();
        let wanted = match letter {
            // A single digit is an error to llama.cpp, so XGrammar's reading is the only one.
            'x' if self.dialect() == Dialect::Xgrammar || found < 2 => found.max(1),
            'x' => 2,
            'u' => 4,
            _ => 8,
        };
        rest.start += found.min(wanted);
        if found < wanted {
            let digits = if letter == 'x' { 2 } else { wanted };
            let error = syntax_error(format!("`\\{letter}` needs {digits} hexadecimal digits"));
            self.report(Span { start, end: rest.start }, error);
            return 0;
        }
        if letter == 'x' && found != 2 {
            let construct = if found == 1 { Construct::ShortHex } else { Construct::LongHex };
            self.constructs.note(construct, Span { start, end: start + 2 + found });
        }
        u32::from_str_radix(&text[..wanted], 16).unwrap_or(u32::MAX)
    }

    pub fn token(&mut self, span: Span) -> ExprId {
        let text = self.slice(span);
        let spelling = text.strip_prefix('!').unwrap_or(text);
        let tokens = match spelling.strip_prefix("<[") {
            None => Some(TokenSet::Named(spelling.to_owned())),
            Some(list) => list.strip_suffix("]>").and_then(id_ranges).map(TokenSet::Ids),
        };
        let Some(tokens) = tokens else {
            let error = syntax_error(format!("`{}` is not a list of token ids", abridged(text)));
            self.report(span, error.with_help("write ids as in `<[5]>` or `<[1,5-9]>`"));
            return self.stand_in([]);
        };
        self.grammar.token(tokens, text.starts_with('!'), span)
    }
}

fn holds_no_character(first: u32, last: u32) -> bool {
    first > char::MAX.into() || (first >= 0xD800 && last < 0xE000)
}

/// The character that `\letter` stands for, and what to note if only one engine knows the escape.
fn simple_escape(letter: char, inside: Inside) -> Option<(char, Option<Construct>)> {
    let xgrammar_only = Some(Construct::XgrammarEscape);
    Some(match letter {
        'n' => ('\n', None),
        'r' => ('\r', None),
        't' => ('\t', None),
        '\\' | '"' => (letter, None),
        '[' | ']' | '-' => {
            (letter, (inside == Inside::String).then_some(Construct::LlamaCppEscape))
        }
        '0' => ('\0', xgrammar_only),
        'a' => ('\x07', xgrammar_only),
        'b' => ('\x08', xgrammar_only),
        'e' => ('\x1B', xgrammar_only),
        'f' => ('\x0C', xgrammar_only),
        'v' => ('\x0B', xgrammar_only),
        '\'' | '/' | '?' => (letter, xgrammar_only),
        _ if inside == Inside::Class && "^$.*+(){}|".contains(letter) => (letter, xgrammar_only),
        _ => return None,
    })
}

fn unknown_escape(letter: char) -> Error {
    let help = match letter {
        'd' => "GBNF has no `\\d`: write the class `[0-9]`".into(),
        'w' => "GBNF has no `\\w`: write the class `[A-Za-z0-9_]`".into(),
        's' => "GBNF has no `\\s`: write the class `[ \\t\\r\\n]`".into(),
        'p' | 'P' => "a Unicode property goes inside a class, as in `[\\p{L}]`".into(),
        _ => format!("write `{letter}` alone, or `\\\\` for a backslash"),
    };
    syntax_error(format!("`\\{letter}` is not an escape")).with_help(help)
}
