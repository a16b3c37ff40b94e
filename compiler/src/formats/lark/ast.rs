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
    /// A regex, a range or a string that ignores case.
    Pattern(NodeId),
    Token {
        tokens: TokenSet,
        negated: bool,
    },
    /// An index into the lexer's documents.
    Json(usize),
    Sequence(Vec<ItemId>),
    Choice(Vec<ItemId>),
    Repeat(ItemId, Count),
    And(Vec<ItemId>),
    Not(ItemId),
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
    /// An index into the lexer's documents.
    Options(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Change {
    New,
    Override,
    Extend,
}

pub(super) struct Definition {
    pub name: Span,
    pub parameters: Vec<Span>,
    /// llguidance's `[lazy, suffix="x"]`. A number is a value with no items.
    pub attributes: Vec<(Span, Option<Body>)>,
    pub body: Body,
}
