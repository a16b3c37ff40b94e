//! Names the likely cause when a text is not JSON.

use crate::error::{Error, ErrorKind};
use crate::source::{Source, Span};

pub(super) fn syntax(source: &Source, span: Span, message: &str) -> Error {
    Error::new(ErrorKind::Syntax, message).at(source.locate(span))
}

/// The error for finding something other than `expected` at byte `at`.
pub(super) fn unexpected(source: &Source, at: usize, expected: &str) -> Error {
    let (before, rest) = source.text().split_at(at);
    let Some(found) = rest.chars().next() else {
        let end = before.trim_end().len();
        let message = format!("the text ends where {expected} should be");
        return syntax(source, Span { start: end, end }, &message);
    };
    let span = Span { start: at, end: at + found.len_utf8() };
    let whole_text = || before.trim().is_empty().then(|| other_format(rest)).flatten();
    match whole_text().or_else(|| foreign_syntax(rest)) {
        Some((message, help)) => syntax(source, span, message).with_help(help),
        None => {
            let message = format!("expected {expected}, found `{}`", found.escape_debug());
            syntax(source, span, &message.replace("\\\"", "\""))
        }
    }
}

/// The message and help for a whole text that is in another format.
fn other_format(text: &str) -> Option<(&'static str, &'static str)> {
    let is_content = |line: &&str| !line.is_empty() && !line.starts_with(['#', '/']);
    let line = text.lines().map(str::trim).find(is_content)?;
    let key = line.split_once(": ").map(|(key, _)| key).or(line.strip_suffix(':'));
    let key = key.filter(|key| key.chars().all(|c| c.is_alphanumeric() || "$_-".contains(c)));
    let is_lark = |line: &str| ["start:", "?start:", "%import"].iter().any(|s| line.starts_with(s));
    if text.lines().any(|line| line.starts_with("```")) {
        Some(("the JSON is inside a Markdown fence", "keep only what is between the ``` lines"))
    } else if line.contains("::=") {
        Some(("this looks like GBNF, not JSON", "use the option `format=gbnf`"))
    } else if text.lines().any(is_lark) {
        Some(("this looks like Lark, not JSON", "use the option `format=lark`"))
    } else if key.is_some() || line.starts_with("---") || line.starts_with("%YAML") {
        Some(("this looks like YAML, not JSON", "convert it, for example with `yq -o json`"))
    } else {
        None
    }
}

/// The message and help for a construct that people bring from other languages.
fn foreign_syntax(text: &str) -> Option<(&'static str, &'static str)> {
    let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| text.starts_with(prefix));
    Some(if starts(&["//", "/*", "#"]) {
        ("JSON does not allow comments", "remove the comment, or move it into a \"$comment\" key")
    } else if starts(&["“", "”", "„", "‘", "’"]) {
        ("JSON does not allow curly quotes", "replace them with straight double quotes")
    } else if starts(&["'"]) {
        ("JSON does not allow single quotes", "use double quotes; in Python, `json.dumps`")
    } else if starts(&["True", "False", "None"]) {
        ("this is a Python constant, not JSON", "write `true`, `false` or `null`")
    } else if starts(&["NaN", "Infinity", "-Infinity"]) {
        ("JSON numbers are finite", "leave out a bound that is infinite")
    } else if starts(&["```"]) {
        ("this Markdown fence is not part of the JSON", "remove the ``` line")
    } else {
        return None;
    })
}
