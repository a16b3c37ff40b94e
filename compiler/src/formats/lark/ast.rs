//! A Lark grammar as it is written.

use std::ops::Range;

use crate::grammar::TokenSet;
use crate::regular::NodeId;
use crate::source::Span;

/// An index into the file's list of items, in which children come just before their parents.
pub(super) type ItemId = usize;

pub(super) enum Item {
    /// A rule, a terminal or a template's parameter, named by the item's span.
    Name,
    /// A use of the template with this name.
    Template(Span, Vec<ItemId>),
    Text(String),
    /// A regex, a range, a string that ignores case, or a `%regex`.
    Pattern(Spelled),
    Token {
        tokens: TokenSet,
        negated: bool,
    },
    /// An index into the reader's documents.
    Json(usize),
    /// `%lark { … }`, which is the item's span.
    Nested,
    /// `@name`, which is the item's span.
    Reference,
    Sequence(Vec<ItemId>),
    Choice(Vec<ItemId>),
    Repeat(ItemId, Count),
    And(Vec<ItemId>),
    Not(ItemId),
}

impl Item {
    /// Whether a terminal can hold it.
    pub fn is_regular(&self) -> bool {
        use Item::*;
        !matches!(self, Template(..) | Token { .. } | Json(_) | Nested | Reference)
    }
}

/// A regular expression, and what Lark breaks ties by.
#[derive(Clone)]
pub(super) struct Spelled {
    pub node: NodeId,
    /// The text, if Lark takes it for a string and not for a regex.
    pub string: Option<String>,
    /// The length of Lark's pattern for it, by itself and as a part of another.
    pub length: u64,
    pub length_as_part: u64,
}

impl Spelled {
    pub fn regex(node: NodeId, length: u64) -> Self {
        Self { node, string: None, length, length_as_part: length }
    }

    pub fn string(node: NodeId, text: &str) -> Self {
        let length = text.chars().count() as u64;
        let escapes = text.matches(|it| "()[]{}?*+-|^$\\.&~# \t\n\r\x0B\x0C".contains(it)).count();
        Self { node, string: Some(text.into()), length, length_as_part: length + escapes as u64 }
    }

    /// Each flag becomes a group, as in `(?i:…)`.
    pub fn with_flags(self, count: usize) -> Self {
        Self { length_as_part: self.length_as_part + 5 * count as u64, ..self }
    }
}

pub(super) type Count = (u64, Option<u64>);

/// The items of one expression; the last is the whole.
pub(super) type Body = Range<ItemId>;

pub(super) enum Statement {
    Define(Change, Definition),
    Ignore(Body),
    /// The path of a module, and each name in it with the name that it gets here.
    Import(Vec<Span>, Vec<(Span, Span)>),
    Declare(Vec<Span>),
    /// An index into the reader's documents.
    Options(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Change {
    New,
    Override,
    Extend,
}

#[derive(Default)]
pub(super) struct Definition {
    pub name: Span,
    pub parameters: Vec<Span>,
    /// llguidance's `[lazy, suffix="x"]`.
    pub attributes: Vec<(Span, Setting)>,
    pub priority: Option<Span>,
    pub body: Body,
}

/// The value of an attribute.
pub(super) enum Setting {
    None,
    Number(Span),
    Text(Body),
}
