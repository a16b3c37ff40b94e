//! A list of literal choices, written as a Lark grammar.

use std::fmt::Write;

use crate::source::Source;

impl Source {
    /// A grammar that accepts exactly these strings. Compile it with no format set.
    ///
    /// ```
    /// let source = cfgzip::Source::choices(["yes", "no"]);
    /// assert_eq!(source.text(), "start: \"yes\"\n| \"no\"\n");
    /// ```
    pub fn choices(choices: impl IntoIterator<Item = impl AsRef<str>>) -> Self {
        let lines: Vec<_> = choices.into_iter().map(|choice| quoted(choice.as_ref())).collect();
        // An empty rule would accept the empty string.
        let body = if lines.is_empty() { "/(?!)/".to_owned() } else { lines.join("\n| ") };
        Self::new("choices.lark", format!("start: {body}\n"))
    }
}

fn quoted(text: &str) -> String {
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            '\0'..' ' => _ = write!(quoted, "\\x{:02X}", u32::from(character)),
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}
