//! Recognises what people give in place of a grammar's format.

use super::syntax_error;
use crate::error::Error;
use crate::options::Format;

pub(super) const GBNF_RULE_FORM: &str = "a GBNF rule is written `root ::= \"text\"`";
pub(super) const LARK_RULE_FORM: &str = "a Lark rule is written `start: \"text\"`";

/// The error for a text that `expected` could not read, if its first line gives away what it is.
pub(super) fn other_format(text: &str, expected: Format) -> Option<Error> {
    foreign_text(text, expected).or_else(|| {
        let (found, help) = guess(text, expected)?;
        let expected = match expected {
            Format::Gbnf => "GBNF",
            Format::Lark => "Lark",
            Format::Regex => "a regular expression",
            Format::JsonSchema | Format::StructuralTag => "JSON",
        };
        let message = format!("this looks like {found}, not {expected}");
        (found != expected).then(|| syntax_error(message).with_help(help))
    })
}

/// What `text` seems to be, and what to do about it.
fn guess(text: &str, expected: Format) -> Option<(&'static str, &'static str)> {
    let line = text.lines().next().unwrap_or_default();
    let head = line.trim_start_matches(['?', '$']);
    let rest = head.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "-_.".contains(c));
    let name = &head[..head.len() - rest.len()];
    let name_then = |sign: &str| !name.is_empty() && rest.trim_start().starts_with(sign);
    let is_keyword = matches!(name, "type" | "schema" | "title" | "properties" | "description");
    Some(if line.starts_with('{') {
        ("JSON", "use the option `format=json-schema` or the option `format=structural-tag`")
    } else if line.starts_with('<') && line.contains("::=") {
        ("BNF", "write rule names without angle brackets: `<name>` is a token")
    } else if line.starts_with("---") || (is_keyword && (name_then(": ") || rest == ":")) {
        ("YAML", "convert a schema to JSON, and use the option `format=json-schema`")
    } else if name_then("::=") {
        ("GBNF", "use the option `format=gbnf`")
    } else if ["=", ":=", "->"].into_iter().any(name_then) {
        let help = if expected == Format::Lark { LARK_RULE_FORM } else { GBNF_RULE_FORM };
        ("another kind of EBNF", help)
    } else if line.starts_with('%') || name_then(":") {
        ("Lark", "use the option `format=lark`")
    } else if line.starts_with(['^', '[', '(', '\\']) {
        ("a regular expression", "use the option `format=regex`")
    } else {
        return None;
    })
}

/// Recognises what editors, chat windows and other notations leave at the start of `text`.
pub(super) fn foreign_text(text: &str, format: Format) -> Option<Error> {
    let (message, help) = match text.chars().next()? {
        _ if text.starts_with("```") || text.starts_with("~~~") => {
            ("a Markdown fence is not part of a grammar", "remove this line")
        }
        _ if format == Format::Gbnf && (text.starts_with("//") || text.starts_with("/*")) => (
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
    Some(syntax_error(message).with_help(help))
}
