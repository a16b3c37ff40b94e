//! Turns a failure to parse into a message that names the likely cause.

use std::convert::Infallible;

use lalrpop_util::ParseError;

use super::lexer::{Lexeme, name_at};
use super::{abridged, syntax_error as error};
use crate::error::Error;
use crate::source::{Source, Span};

pub(super) const COUNT_FORMS: &str = "a count is written `{3}`, `{3,}` or `{0,3}`";
const RULE_FORM: &str = "a GBNF rule is written `root ::= \"text\"`";

/// The error for a source in which no line defines a rule. `first` is its first lexeme.
pub(super) fn no_rules(source: &Source, first: Option<Span>) -> Error {
    let error = match first {
        Some(first) => other_format(&source.text()[first.start..]).unwrap_or_else(|| {
            error("no line defines a GBNF rule")
                .with_help(format!("{RULE_FORM}; for another format, use `--format`"))
        }),
        None => error("the grammar is empty").with_help(RULE_FORM),
    };
    error.at(source.locate(first.unwrap_or_default()))
}

pub(super) fn before_first_rule(rest: &str) -> Error {
    other_format(rest).unwrap_or_else(|| {
        error("expected a rule").with_help(format!("{RULE_FORM}, a comment `# …`"))
    })
}

/// Recognises what people give in place of GBNF.
fn other_format(text: &str) -> Option<Error> {
    let line = text.lines().next().unwrap_or_default();
    let name = name_at(line.trim_start_matches(['?', '$']));
    let after_name = line.trim_start_matches(['?', '$'])[name.len()..].trim_start();
    let looks_like = |what: &str, help: &str| {
        Some(error(format!("this looks like {what}, not GBNF")).with_help(help))
    };
    let is_yaml = matches!(name, "type" | "schema" | "title" | "properties" | "description");
    if let Some(error) = foreign_text(text) {
        Some(error)
    } else if line.starts_with('{') {
        looks_like("JSON", "use `--format json-schema` or `--format structural-tag`")
    } else if line.starts_with('<') && line.contains("::=") {
        looks_like("BNF", "write rule names without angle brackets: in GBNF, `<name>` is a token")
    } else if line.starts_with("---") || (is_yaml && after_name.starts_with(": ")) {
        looks_like("YAML", "convert a schema to JSON, and use `--format json-schema`")
    } else if !name.is_empty() && ["=", ":=", "->"].iter().any(|sign| after_name.starts_with(sign))
    {
        looks_like("another kind of EBNF", RULE_FORM)
    } else if line.starts_with('%') || (!name.is_empty() && after_name.starts_with(':')) {
        looks_like("Lark", "use `--format lark`")
    } else if line.starts_with(['^', '[', '(', '\\']) {
        looks_like("a regular expression", "use `--format regex`")
    } else {
        None
    }
}

/// Recognises what editors, chat windows and other notations leave at the start of `text`.
fn foreign_text(text: &str) -> Option<Error> {
    let (message, help) = match text.chars().next()? {
        _ if text.starts_with("```") || text.starts_with("~~~") => {
            ("a Markdown fence is not part of a grammar", "remove this line")
        }
        _ if text.starts_with("//") || text.starts_with("/*") => (
            "this is not how a GBNF comment starts",
            "a comment runs from `#` to the end of the line",
        ),
        '“' | '”' | '„' | '‘' | '’' => {
            ("a curly quote does not start a string", "replace it with a straight `\"`")
        }
        '\u{A0}' | '\u{2000}'..='\u{200D}' | '\u{202F}' | '\u{3000}' | '\u{FEFF}' => {
            ("this is an invisible Unicode space", "replace it with an ordinary space")
        }
        _ => return None,
    };
    Some(error(message).with_help(help))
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
    if let Some(error) = foreign_text(rest) {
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
        (_, "=" | ":") => RULE_FORM,
        (_, "'") => "strings take double quotes",
        (_, ";") => "a rule ends with its line, without a semicolon",
        (_, "/") => "GBNF has no regular expressions: use strings and classes, or `--format lark`",
        (_, "!") => "only a token can be negated, as in `!<think>`; a class is negated as `[^a]`",
        _ => "text to match goes in double quotes",
    };
    error(format!("unexpected `{}`", abridged(found))).with_help(help)
}
