//! Finds the rule behind a warning that a vocabulary cannot spell something.

use regex_syntax::utf8::Utf8Sequences;

use super::plain::Plain;
use crate::Vocabulary;
use crate::grammar::{Expr, RuleId};

/// The first rule with a terminal that needs a byte of a range in which `vocabulary` has no token.
pub(super) fn first_unspellable_rule(plain: &Plain<'_>, vocabulary: &Vocabulary) -> Option<RuleId> {
    let spelled = vocabulary.single_bytes();
    let lacks = |first: u8, last: u8| !spelled[first.into()..=last.into()].contains(&true);
    let is_unspellable = |expr: &Expr| match expr {
        Expr::Literal(bytes) => bytes.iter().any(|&byte| lacks(byte, byte)),
        Expr::Chars(ranges) => ranges
            .iter()
            .flat_map(|&(first, last)| Utf8Sequences::new(first, last))
            .any(|sequence| sequence.as_slice().iter().any(|range| lacks(range.start, range.end))),
        _ => false,
    };
    let owned = plain.grammar.exprs.iter().zip(plain.reach(|_| true));
    owned.filter_map(|(expr, owner)| owner.filter(|_| is_unspellable(expr))).min()
}
