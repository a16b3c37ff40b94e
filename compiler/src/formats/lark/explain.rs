//! Turns a failure to parse into a message that names the likely cause.

use std::convert::Infallible;

use lalrpop_util::ParseError;

use super::lexer::Lexeme;
use super::syntax_error;
use crate::error::{Error, ErrorKind, abridged};
use crate::formats::lookalike::{LARK_RULE_FORM, foreign_text, other_format};
use crate::options::Format;
use crate::source::Span;

/// Explains why the statement made of `lexemes` did not parse, and says where.
pub(super) fn failure(
    text: &str,
    lexemes: &[(Lexeme, Span)],
    failure: &ParseError<usize, Lexeme, Infallible>,
) -> (Span, Error) {
    let first = lexemes[0].1;
    let has_head = lexemes.iter().take(4).any(|&(lexeme, _)| lexeme == Lexeme::Colon);
    let is_lark = has_head || matches!(lexemes[0].0, Lexeme::Open | Lexeme::OpenOptional);
    if let Some(error) = other_format(&text[first.start..], Format::Lark).filter(|_| !is_lark) {
        return (first, error);
    }
    if let ParseError::UnrecognizedToken { token: (start, lexeme, end), .. }
    | ParseError::ExtraToken { token: (start, lexeme, end) } = *failure
    {
        let error = foreign_text(&text[start..], Format::Lark);
        return (
            Span { start, end },
            error.unwrap_or_else(|| unexpected(lexeme, &text[start..end])),
        );
    }
    let mut open = Vec::new();
    for &(lexeme, span) in lexemes {
        match lexeme {
            Lexeme::Open | Lexeme::OpenOptional => open.push(span),
            Lexeme::Close | Lexeme::CloseOptional => drop(open.pop()),
            _ => {}
        }
    }
    match open.pop() {
        Some(span) => {
            (span, syntax_error(format!("this `{}` is never closed", &text[span.start..span.end])))
        }
        None => {
            let error = syntax_error("the statement ends too early").with_help(LARK_RULE_FORM);
            (lexemes[lexemes.len() - 1].1, error)
        }
    }
}

fn unexpected(lexeme: Lexeme, found: &str) -> Error {
    let unsupported =
        |what: &str| Error::new(ErrorKind::Unsupported, format!("{what} not supported"));
    let help = match (lexeme, found) {
        (Lexeme::Unclosed, _) => return unclosed(found),
        (_, "%int_ranges") => {
            return unsupported(&format!("llguidance's `{found}` is"));
        }
        (_, "::" | "%if") => return unsupported("llguidance's parametric rules are"),
        (Lexeme::Invalid, _) if found.starts_with('%') => {
            "the directives are %ignore, %import, %declare, %override, %extend, %json, %regex and %lark"
        }
        (Lexeme::Star | Lexeme::Plus | Lexeme::Question | Lexeme::Times, _) => {
            "it must follow the item that it repeats"
        }
        (Lexeme::Close | Lexeme::CloseOptional, _) => "it does not match the bracket before it",
        (Lexeme::Colon, _) => "each rule starts on a line of its own",
        (Lexeme::Comma, _) => "the items of a sequence are separated by spaces",
        (Lexeme::Name | Lexeme::String | Lexeme::Regex, _) | (_, "(" | "[") => {
            "a line that continues a rule starts with `|`; a new rule starts with `name:`"
        }
        (_, ";") => "a rule ends with its line, without a semicolon",
        _ => "text to match goes in double quotes, and a class in a regex such as `/[a-z]/`",
    };
    syntax_error(format!("unexpected `{}`", abridged(found))).with_help(help)
}

fn unclosed(line: &str) -> Error {
    let (what, help) = match line.as_bytes()[0] {
        _ if line.contains(['“', '”']) => ("string", "replace the curly quote with `\"`"),
        b'/' => ("regex", "end it with `/`; only a regex with the flag `x` may span lines"),
        b'<' => ("token", "end it with `>`, or write \"<\" to match that character"),
        _ => ("string", "a quote inside is written `\\\"`, and a backslash `\\\\`"),
    };
    syntax_error(format!("this {what} is not closed")).with_help(help)
}
