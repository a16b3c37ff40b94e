//! A regular expression that the whole text must match.

use super::lookalike::other_format;
use super::{Context, syntax_error};
use crate::error::{Error, Warning};
use crate::grammar::Grammar;
use crate::options::{Dialect, Format};
use crate::regular::{Anchoring, Pattern, Syntax};
use crate::source::{Source, Span};

/// A program's string, or a file's content less the line break that ends it.
pub(super) fn pattern(source: &Source) -> &str {
    source.string().unwrap_or_else(|| without_last_line_break(source.text()))
}

pub(crate) fn without_last_line_break(text: &str) -> &str {
    ["\r\n", "\n"].iter().find_map(|end| text.strip_suffix(end)).unwrap_or(text)
}

pub(super) fn parse(context: &mut Context<'_>) -> Result<Grammar, Error> {
    let source = context.source;
    let text = pattern(source);
    // Places count from after a byte order mark, which a string's pattern keeps.
    let marks = text.len().saturating_sub(source.text().len());
    let place = |Span { start, end }| Span {
        start: start.saturating_sub(marks),
        end: end.saturating_sub(marks),
    };
    let whole = place(Span { start: 0, end: text.len() });
    let has_unseen_blanks = source.string().is_none() && !is_verbose(text);
    if has_unseen_blanks {
        refuse_last_blanks(source, text)?;
    }
    // Another format is the cause of a failure, but no reason to refuse a pattern that works.
    let mistake = || mistaken_format(text).map(|error| error.at(source.locate(whole)));
    let syntax = match context.options.dialect {
        Dialect::LlamaCpp => Syntax::Regex,
        Dialect::Xgrammar => Syntax::Xgrammar,
    };
    let pattern = Pattern::parse(text, syntax, context.budget)
        .map_err(|it| mistake().unwrap_or_else(|| it.error.at(source.locate(place(it.span)))))?;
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
        None if has_unseen_blanks => warn_of_line_break(context, text),
        None => {}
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

fn is_verbose(text: &str) -> bool {
    let mut flags = text.strip_prefix("(?").unwrap_or_default().chars();
    flags.find(|&flag| flag == 'x' || !flag.is_ascii_lowercase()) == Some('x')
}

/// Blanks at the end of a file may be meant, or be left over, and an editor may remove them.
fn refuse_last_blanks(source: &Source, text: &str) -> Result<(), Error> {
    let seen = text.trim_end_matches([' ', '\t', '\r', '\n']);
    let is_escaped = (seen.len() - seen.trim_end_matches('\\').len()) % 2 == 1;
    let start = seen.len() + usize::from(is_escaped);
    if start >= text.len() {
        return Ok(());
    }
    Err(syntax_error("the file ends in blanks, which may or may not be part of the pattern")
        .with_help(
            "remove them, or write a space as `[ ]`, a tab as `\\t` and a line break as `\\n`",
        )
        .at(source.locate(Span { start, end: text.len() })))
}

fn warn_of_line_break(context: &mut Context<'_>, text: &str) {
    if let Some(start) = text.find('\n') {
        let warning = Warning::new("regex-line-break", "this line break is part of the pattern")
            .with_help("write `\\n` if that is meant, or start with `(?x)` to ignore whitespace");
        context.warn(Span { start, end: start + 1 }, warning);
    }
}
