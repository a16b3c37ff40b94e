//! Finds the rule behind a warning that a vocabulary cannot spell something.

use regex_syntax::utf8::Utf8Sequences;

use super::plain::Plain;
use crate::Vocabulary;
use crate::grammar::{Expr, RuleId};

/// The first rule with a terminal that needs a byte which is no token of `vocabulary`.
pub(super) fn first_unspellable_rule(plain: &Plain<'_>, vocabulary: &Vocabulary) -> Option<RuleId> {
    let mut first_users = [u32::MAX; 256];
    for (expr, owner) in plain.grammar.exprs.iter().zip(plain.reach(|_| true)) {
        let Some(RuleId(owner)) = owner else { continue };
        let mut note =
            |byte: u8| first_users[usize::from(byte)] = owner.min(first_users[usize::from(byte)]);
        match expr {
            Expr::Literal(bytes) => bytes.iter().copied().for_each(note),
            Expr::Chars(ranges) => {
                for sequence in
                    ranges.iter().flat_map(|&(first, last)| Utf8Sequences::new(first, last))
                {
                    sequence
                        .as_slice()
                        .iter()
                        .flat_map(|range| range.start..=range.end)
                        .for_each(&mut note);
                }
            }
            _ => {}
        }
    }
    let mut users = first_users;
    users.sort_unstable();
    let all_spelled_up_to = |&rule: &u32| {
        vocabulary.warn_of_unspellable(|byte| first_users[usize::from(byte)] <= rule).is_none()
    };
    users
        .get(users.partition_point(all_spelled_up_to))
        .copied()
        .filter(|&rule| rule != u32::MAX)
        .map(RuleId)
}
