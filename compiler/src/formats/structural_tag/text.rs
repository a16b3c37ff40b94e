//! Fixed strings, which may name special tokens, and free text.

use super::Lowering;
use super::node::Field;
use crate::error::{Error, ErrorKind};
use crate::formats::dispatch::{self, Scanner};
use crate::grammar::{ExprId, Grammar, TokenSet};
use crate::regular::Language;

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

impl Lowering<'_, '_> {
    /// A string, in which each special token may stand for its spelling.
    pub fn fixed_text(&mut self, field: Field<'_>) -> Result<ExprId, Error> {
        let mut rest = field.text()?;
        let mut parts = Vec::new();
        while let Some((before, name, after)) = split_at_token(rest) {
            self.context.budget.spend(50)?;
            let tokens = TokenSet::NamedOrText(name.to_owned());
            parts.push(self.grammar.literal(before));
            parts.push(self.grammar.token(tokens, false, field.value.span()));
            rest = after;
        }
        parts.push(self.grammar.literal(rest));
        Ok(self.grammar.sequence(parts))
    }

    /// What the free text of a node must not contain: its `excludes`, and the tag's `ends`.
    fn excluded<'d>(node: Field<'d>, ends: &[Field<'d>]) -> Result<Vec<&'d str>, Error> {
        let own = node.list("excludes")?.into_iter().map(non_empty);
        let ends = ends.iter().filter_map(|end| end.value.as_str()).filter(|end| !end.is_empty());
        own.chain(ends.map(Ok)).collect()
    }

    pub fn any_text(&mut self, node: Field<'_>, ends: &[Field<'_>]) -> Result<ExprId, Error> {
        if let Some(field) = node.get("max_tokens") {
            return Err(field
                .error(ErrorKind::Unsupported, "a grammar cannot count the tokens of a text")
                .with_help("use `max_chars`, or the type `any_tokens`"));
        }
        let budget = self.context.budget;
        let max = node.get("max_chars").map(Field::count).transpose()?;
        let excluded = Self::excluded(node, ends)?;
        if excluded.is_empty() {
            let any = self.grammar.chars([('\0', char::MAX)]);
            return Ok(self.grammar.repeat(any, 0, max));
        }
        let scanner = Scanner::new(&[], &excluded, budget)?;
        let free = Language::from_transitions(&vec![true; scanner.len()], scanner.edges(), budget)?;
        let free = free.intersect(&Language::lengths(0, max, budget)?, budget)?;
        Ok(free.to_expr(&mut self.grammar, Grammar::spell_plainly))
    }

    pub fn dispatch(
        &mut self,
        node: Field<'_>,
        ends: &[Field<'_>],
        cases: &[(&str, ExprId)],
        loops: bool,
    ) -> Result<ExprId, Error> {
        let (excluded, span) = (Self::excluded(node, ends)?, node.value.span());
        dispatch::text(&mut self.grammar, cases, &excluded, loops, span, self.context.budget)
    }
}

pub(super) fn non_empty(field: Field<'_>) -> Result<&str, Error> {
    match field.text()? {
        "" => Err(field.error(ErrorKind::Syntax, "this string must not be empty")),
        text => Ok(text),
    }
}
