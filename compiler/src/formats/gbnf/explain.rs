//! Turns a failure to parse into a message that names the likely cause.

use std::convert::Infallible;

use lalrpop_util::ParseError;

use super::lexer::Lexeme;
use super::{abridged, syntax_error as error};
use crate::error::Error;
use crate::formats::lookalike::{GBNF_RULE_FORM, foreign_text, other_format};
use crate::options::Format;
use crate::source::{Source, Span};

pub(super) const COUNT_FORMS: &str = "a count is written `{3}`, `{3,}` or `{0,3}`";

/// The error for a source in which no line defines a rule. `first` is its first lexeme.
pub(super) fn no_rules(source: &Source, first: Option<Span>) -> Error {
    let error = match first {
        Some(first) => {
            other_format(&source.text()[first.start..], Format::Gbnf).unwrap_or_else(|| {
                error("no line defines a GBNF rule").with_help(format!(
                    "{GBNF_RULE_FORM}; for another format, use the option `format`"
                ))
            })
        }
        None => error("the grammar is empty").with_help(GBNF_RULE_FORM),
    };
    error.at(source.locate(first.unwrap_or_default()))
}

pub(super) fn before_first_rule(rest: &str) -> Error {
    other_format(rest, Format::Gbnf).unwrap_or_else(|| {
        error("expected a rule").with_help(format!("{GBNF_RULE_FORM}, a comment `# …`"))
    })
}

/// Explains why the rule made of `lexemes` did not parse, and says where.
pub(super) fn syntax_error(
    text: &str,
    lexemes: impl Iterator<Item = (Lexeme, Span)>,
    failure: &ParseError<usize, Lexeme, Infallible>,
) -> (Span, Error) {
    let found = match *failure {
        ParseError::UnrecognizedToken { token: (start, lexeme, end), .. }
        | ParseError::ExtraToken { token: (start, lexeme, end) } => {
            Some((lexeme, Span { start, end }))
        }
        _ => None,
    };
    let mut open = Vec::new();
    let mut last = Span::default();
    for (lexeme, span) in lexemes.take_while(|&lexeme| Some(lexeme) != found) {
        match lexeme {
            Lexeme::Open | Lexeme::OpenLookahead | Lexeme::OpenCount => open.push((lexeme, span)),
            Lexeme::Close | Lexeme::CloseCount => drop(open.pop()),
            // After a missing quote, text and strings have changed places.
            Lexeme::String | Lexeme::Class if text[span.start..span.end].contains('\n') => {
                return (span, unclosed(&text[span.start..]));
            }
            _ => {}
        }
        last = span;
    }
    match (found, open.pop()) {
        (Some((lexeme, span)), open) => {
            let in_count = matches!(open, Some((Lexeme::OpenCount, _)));
            (span, unexpected(lexeme, &text[span.start..span.end], &text[span.start..], in_count))
        }
        (None, Some((_, span))) => {
            (span, error(format!("this `{}` is never closed", &text[span.start..span.end])))
        }
        (None, None) => (last, error("the rule ends too early")),
    }
}

fn unclosed(text: &str) -> Error {
    let (what, help) = match text.as_bytes()[0] {
        b'"' => {
            ("string", "end it with `\"`; a quote inside is written `\\\"`, a backslash `\\\\`")
        }
        b'[' => ("class", "end it with `]`; a bracket inside is written `\\]`, a backslash `\\\\`"),
        _ => ("token", "end it with `>`, or write \"<\" to match that character"),
    };
    let line = text.lines().next().unwrap_or_default();
    let help =
        if line.contains(['”', '“']) { "replace the curly quote with `\"`" } else { help };
    error(format!("this {what} is not closed")).with_help(help)
}

fn unexpected(lexeme: Lexeme, found: &str, rest: &str, in_count: bool) -> Error {
    if let Some(error) = foreign_text(rest, Format::Gbnf) {
        return error;
    }
    let help = match (lexeme, found) {
        (Lexeme::Unclosed, _) => return unclosed(rest),
        _ if in_count => COUNT_FORMS,
        (Lexeme::Close, _) => "there is no `(` for it to close",
        (Lexeme::Star | Lexeme::Plus | Lexeme::Question | Lexeme::OpenCount, _) => {
            "it must follow the item that it repeats"
        }
        (Lexeme::OpenLookahead, _) => "a lookahead hint may only end a rule",
        (Lexeme::Comma, _) => "the items of a sequence are separated by spaces",
        (_, "::=") => {
            "each rule starts on a line of its own, with a name of letters, digits and `-`"
        }
        (_, "=" | ":") => GBNF_RULE_FORM,
        (_, "'") => "strings take double quotes",
        (_, ";") => "a rule ends with its line, without a semicolon",
        (_, "/") => {
            "GBNF has no regular expressions: use strings and classes, or the option `format=lark`"
        }
        (_, "!") => "only a token can be negated, as in `!<think>`; a class is negated as `[^a]`",
        _ => "text to match goes in double quotes",
    };
    error(format!("unexpected `{}`", abridged(found))).with_help(help)
}
