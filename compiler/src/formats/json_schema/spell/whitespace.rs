//! Commas, colons and the whitespace around them.

use super::rule;
use crate::formats::json_schema::options::{JsonOptions, Whitespace};
use crate::grammar::{ExprId, Grammar};
use crate::source::Span;

/// Sixteen levels of four spaces.
const DEEPEST_INDENT: u64 = 64;

/// No two gaps are ever adjacent, so whitespace is never ambiguous.
#[derive(Clone, Copy)]
pub(super) struct Punctuation {
    /// What may follow an opening bracket, an item or a member.
    pub gap: ExprId,
    /// A comma and what may follow it.
    pub comma: ExprId,
    /// A colon and what may be around it.
    pub colon: ExprId,
}

impl Punctuation {
    pub fn new(options: JsonOptions, span: Span, grammar: &mut Grammar) -> Self {
        let space = grammar.literal(" ");
        let (gap, beside_colon) = match options.whitespace {
            Whitespace::Compact => (Grammar::EMPTY, Grammar::EMPTY),
            Whitespace::Spaced => {
                let (comma, colon) = (grammar.literal(", "), grammar.literal(": "));
                return Self { gap: Grammar::EMPTY, comma, colon };
            }
            Whitespace::Flexible => {
                let blank = grammar.chars([(' ', ' '), ('\t', '\t')]);
                let longest = options.longest_gap.unwrap_or(u64::MAX);
                let indent =
                    |end: &str| Some(longest.checked_sub(end.len() as u64)?.min(DEEPEST_INDENT));
                let mut options = vec![Grammar::EMPTY, space];
                // Both line breaks share one indent where they can, which halves the states.
                for ends in ["\n", "\r\n"].chunk_by(|a, b| indent(a) == indent(b)) {
                    let Some(deepest) = indent(ends[0]) else { continue };
                    let ends = Vec::from_iter(ends.iter().map(|&end| grammar.literal(end)));
                    let line = [grammar.choice(ends), grammar.repeat(blank, 0, Some(deepest))];
                    options.push(grammar.sequence(line));
                }
                let gap = grammar.choice(options);
                (rule(grammar, "whitespace", span, gap), grammar.repeat(space, 0, Some(1)))
            }
            Whitespace::Unbounded => {
                let blank = grammar.chars([(' ', ' '), ('\t', '\n'), ('\r', '\r')]);
                let gap = grammar.repeat(blank, 0, options.longest_gap);
                let gap = rule(grammar, "whitespace", span, gap);
                (gap, gap)
            }
        };
        let (comma, colon) = (grammar.literal(","), grammar.literal(":"));
        let comma = grammar.sequence([comma, gap]);
        Self { gap, comma, colon: grammar.sequence([beside_colon, colon, beside_colon]) }
    }

    /// Between `brackets`: one element for each of `first`, then elements of `rest`, `min` to
    /// `max` in all. Elements include the gap after them.
    pub fn list(
        self,
        brackets: [&str; 2],
        first: &[ExprId],
        rest: ExprId,
        (min, max): (u64, Option<u64>),
        grammar: &mut Grammar,
    ) -> ExprId {
        let lone = [rest];
        let first = if first.is_empty() { &lone } else { first };
        let first = &first[..max.map_or(first.len(), |max| max.min(first.len() as u64) as usize)];
        let count = first.len() as u64;
        let another = grammar.sequence([self.comma, rest]);
        let mut tail =
            grammar.repeat(another, min.saturating_sub(count), max.map(|max| max - count));
        for (index, &element) in first.iter().enumerate().rev() {
            let comma = if index == 0 { Grammar::EMPTY } else { self.comma };
            tail = grammar.sequence([comma, element, tail]);
            if index as u64 >= min {
                tail = grammar.choice([Grammar::EMPTY, tail]);
            }
        }
        let [open, close] = brackets.map(|bracket| grammar.literal(bracket));
        grammar.sequence([open, self.gap, tail, close])
    }
}
