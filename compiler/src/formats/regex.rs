//! A regular expression that the whole text must match.

use super::gbnf::Dialect;
use super::lookalike::other_format;
use super::{Context, Format, syntax_error};
use crate::error::{Error, Warning};
use crate::grammar::Grammar;
use crate::regular::{Anchoring, Pattern, Syntax};
use crate::source::Span;

pub(super) fn parse(context: &mut Context<'_>) -> Result<Grammar, Error> {
    let source = context.source;
    let text = ["\r\n", "\n"].iter().find_map(|end| source.text().strip_suffix(end));
    let text = text.unwrap_or(source.text());
    let whole = Span { start: 0, end: text.len() };
    // Another format is the cause of a failure, but no reason to refuse a pattern that works.
    let mistake = || mistaken_format(text).map(|error| error.at(source.locate(whole)));
    let syntax = match context.options.dialect {
        Dialect::LlamaCpp => Syntax::Regex,
        Dialect::Xgrammar => Syntax::Xgrammar,
    };
    let pattern = Pattern::parse(text, syntax, context.budget)
        .map_err(|it| mistake().unwrap_or_else(|| it.error.at(source.locate(it.span))))?;
    let mut grammar = Grammar::default();
    let body = pattern
        .to_expr(Anchoring::Full, &mut grammar, context.budget, Grammar::spell_plainly)
        .map_err(|error| error.at(source.locate(whole)))?;
    match mistake() {
        Some(error) if body == Grammar::NOTHING => return Err(error),
        Some(error) => {
            let help = error.help().map(String::from);
            context
                .warn(whole, Warning { help, ..Warning::new("mistaken-format", error.message()) });
        }
        None => warn_of_line_break(context, text),
    }
    grammar.start = grammar.add_rule("regex", whole, body);
    Ok(grammar)
}

/// Nearly any text is a regular expression, so only the plainest signs of another format count.
fn mistaken_format(text: &str) -> Option<Error> {
    if text.starts_with("/^") {
        let error = syntax_error("this looks like a JavaScript regex literal");
        return Some(error.with_help("write the pattern without the slashes, and flags as `(?i)`"));
    }
    if text.starts_with("```") && text.contains('\n') {
        let error = syntax_error("this Markdown fence is read as part of the pattern");
        return Some(error.with_help("remove it, unless the output is to be fenced"));
    }
    let is_schema = text.starts_with('{')
        && serde_json::from_str::<serde_json::Map<_, _>>(text).is_ok_and(|object| {
            ["$schema", "type", "properties", "structures"]
                .iter()
                .any(|&key| object.contains_key(key))
        });
    let is_grammar = text.starts_with("root ::= ") || text.starts_with("start: \"");
    other_format(text, Format::Regex).filter(|_| is_schema || is_grammar)
}

fn warn_of_line_break(context: &mut Context<'_>, text: &str) {
    let mut flags = text.strip_prefix("(?").unwrap_or_default().chars();
    let is_verbose = flags.find(|&flag| flag == 'x' || !flag.is_ascii_lowercase()) == Some('x');
    if let Some(start) = text.find('\n').filter(|_| !is_verbose) {
        let warning = Warning::new("regex-line-break", "this line break is part of the pattern")
            .with_help("write `\\n` if that is meant, or start with `(?x)` to ignore whitespace");
        context.warn(Span { start, end: start + 1 }, warning);
    }
}
