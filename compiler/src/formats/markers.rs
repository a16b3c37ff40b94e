//! Fixed text, in which a special token may stand for its spelling.

use crate::error::Error;
use crate::grammar::{ExprId, Grammar, TokenSet};
use crate::limits::Budget;
use crate::source::Span;

/// The first part of `text` that is shaped like a special token, `<|name|>` or `[NAME]`, as
/// (before, part, after).
fn split_at_token(text: &str) -> Option<(&str, &str, &str)> {
    text.match_indices(['<', '[']).find_map(|(start, open)| {
        let is_inside = |character: char| match open {
            "<" => !matches!(character, '<' | '>' | '=') && !character.is_whitespace(),
            _ => character.is_ascii_alphanumeric() || matches!(character, '_' | '/'),
        };
        let after = text[start + 1..].trim_start_matches(is_inside);
        let after = after.strip_prefix(if open == "<" { '>' } else { ']' })?;
        Some((&text[..start], &text[start..text.len() - after.len()], after))
    })
}

pub(super) fn text(
    grammar: &mut Grammar,
    mut rest: &str,
    span: Span,
    budget: &Budget,
) -> Result<ExprId, Error> {
    let mut parts = Vec::new();
    while let Some((before, name, after)) = split_at_token(rest) {
        budget.spend(50)?;
        parts.push(grammar.literal(before));
        parts.push(grammar.token(TokenSet::NamedOrText(name.to_owned()), false, span));
        rest = after;
    }
    parts.extend((!rest.is_empty()).then(|| grammar.literal(rest)));
    Ok(grammar.sequence(parts))
}
