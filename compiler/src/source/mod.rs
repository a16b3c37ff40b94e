//! A grammar's text, and places in it.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use crate::error::Location;

/// A range of bytes in a [`Source`]'s text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Span {
    pub start: usize,
    pub end: usize,
}

/// The text of a grammar, with the name that errors call it by.
#[derive(Clone, Debug)]
pub struct Source {
    name: String,
    text: String,
    path: Option<PathBuf>,
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    /// A grammar held in memory. It can refer to no files.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self { name: name.into(), text: text.into(), path: None, line_starts: OnceLock::new() }
    }

    /// The name that errors use.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The text.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The file that the text was read from. Only such a source may refer to files beside it.
    pub(crate) fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    pub(crate) fn locate(&self, span: Span) -> Location {
        // A minified schema is one line of any length.
        const CONTEXT_BYTES: usize = 120;
        let text = self.text.as_str();
        let starts = self.line_starts.get_or_init(|| {
            std::iter::once(0).chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect()
        });
        let start = text.floor_char_boundary(span.start);
        let line = starts.partition_point(|&at| at <= start);
        let line_start = starts[line - 1];
        let line_end = starts.get(line).map_or(text.len(), |next| next - 1);
        let from = text.floor_char_boundary(start.saturating_sub(CONTEXT_BYTES)).max(line_start);
        let to = text.floor_char_boundary(start + CONTEXT_BYTES).min(line_end);
        let end = text.floor_char_boundary(span.end).clamp(start, to);
        let excerpt_column = text[line_start..from].chars().count() + 1;
        Location {
            file: self.name.clone(),
            line,
            column: excerpt_column + text[from..start].chars().count(),
            width: text[start..end].chars().count().max(1),
            excerpt: text[from..to].to_owned(),
            excerpt_column,
        }
    }
}
