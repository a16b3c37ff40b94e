//! A regular expression that the whole text must match.

use super::lookalike::other_format;
use super::{Context, Format};
use crate::error::{Error, ErrorKind, Warning};
use crate::grammar::{ExprId, Grammar};
use crate::regular::{Anchoring, Pattern, Syntax};
use crate::source::Span;

pub(super) fn parse(context: &mut Context<'_>) -> Result<Grammar, Error> {
    let source = context.source;
    let text = source.text().strip_suffix('\n').unwrap_or(source.text());
    let whole = Span { start: 0, end: text.len() };
    if let Some(error) = mistaken_format(text) {
        return Err(error.at(source.locate(whole)));
    }
    warn_of_line_break(context, text);
    let pattern = Pattern::parse(text, Syntax::Regex, context.budget)
        .map_err(|failure| failure.error.at(source.locate(failure.span)))?;
    let mut grammar = Grammar::default();
    let body = pattern
        .to_expr(Anchoring::Full, &mut grammar, context.budget, spell_plainly)
        .map_err(|error| error.at(source.locate(whole)))?;
    grammar.start = grammar.declare("regex", whole);
    grammar.define(grammar.start, body);
    Ok(grammar)
}

/// Each character as its UTF-8.
pub(super) fn spell_plainly(grammar: &mut Grammar, ranges: &[(char, char)]) -> ExprId {
    grammar.chars(ranges.iter().copied())
}

/// Nearly any text is a regular expression, so only the plainest signs of another format count.
fn mistaken_format(text: &str) -> Option<Error> {
    if text.starts_with("/^") {
        let error = Error::new(ErrorKind::Syntax, "this looks like a JavaScript regex literal");
        return Some(error.with_help("write the pattern without the slashes, and flags as `(?i)`"));
    }
    let is_fenced = text.starts_with("```") && text.contains('\n');
    let is_schema = text.starts_with('{')
        && serde_json::from_str::<serde_json::Map<_, _>>(text).is_ok_and(|object| {
            ["$schema", "type", "properties", "structures"]
                .iter()
                .any(|&key| object.contains_key(key))
        });
    let is_grammar = text.starts_with("root ::= ") || text.starts_with("start: \"");
    other_format(text, Format::Regex).filter(|_| is_fenced || is_schema || is_grammar)
}

fn warn_of_line_break(context: &mut Context<'_>, text: &str) {
    let flags = text.strip_prefix("(?").and_then(|rest| rest.split([')', ':', '-']).next());
    let is_verbose = flags.is_some_and(|flags| flags.contains('x'));
    if let Some(start) = text.find('\n').filter(|_| !is_verbose) {
        let warning = Warning::new("regex-line-break", "this line break is part of the pattern")
            .with_help("write `\\n` if that is meant, or start with `(?x)` to ignore whitespace");
        context.warn(Span { start, end: start + 1 }, warning);
    }
}
