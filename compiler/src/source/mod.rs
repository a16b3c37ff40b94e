//! A grammar's text, and places in it.

mod decode;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use crate::error::{Error, ErrorKind, Location};
use crate::files::read_at_most;
use crate::limits::{self, Limits};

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
    /// The files that compiles have read on its behalf, by their paths.
    referenced: Arc<Mutex<BTreeMap<PathBuf, Source>>>,
    line_starts: OnceLock<Vec<usize>>,
}

impl Source {
    /// A grammar held in memory. It can refer to no files.
    ///
    /// A byte order mark is dropped. A carriage return stays, since a literal may hold one.
    pub fn new(name: impl Into<String>, text: impl Into<String>) -> Self {
        let mut text = text.into();
        text.drain(..text.len() - text.trim_start_matches('\u{FEFF}').len());
        Self {
            name: name.into(),
            text,
            path: None,
            referenced: Arc::default(),
            line_starts: OnceLock::new(),
        }
    }

    /// A grammar in UTF-8 or UTF-16, such as one from standard input. It can refer to no files.
    pub fn from_bytes(
        name: impl Into<String>,
        bytes: &[u8],
        limits: &Limits,
    ) -> Result<Self, Error> {
        let name = name.into();
        let what = format!("the size of {name}");
        limits::check("source_bytes", limits.source_bytes, bytes.len() as u64, &what)?;
        match decode::decode(bytes) {
            Ok(text) => Ok(Self::new(name, text)),
            Err(decode::Undecodable { before, message }) => {
                let source = Self::new(name, before + "\u{FFFD}");
                let end = source.text.len();
                let location = source.locate(Span { start: end - 1, end });
                let error = Error::new(ErrorKind::Syntax, message).at(location);
                Err(error.with_help("save the file as UTF-8"))
            }
        }
    }

    /// A file as an editor saved it, with line feeds for its line ends.
    pub(crate) fn from_saved(name: String, bytes: &[u8], limits: &Limits) -> Result<Self, Error> {
        let mut source = Self::from_bytes(name, bytes, limits)?;
        source.text = decode::with_line_feeds(source.text);
        Ok(source)
    }

    /// Reads a grammar file in UTF-8 or UTF-16, and no more of it than the limit allows.
    pub fn read(path: impl AsRef<Path>, limits: &Limits) -> Result<Self, Error> {
        let path = path.as_ref();
        let bytes = read_at_most(path, limits.source_bytes)
            .map_err(|cause| Error::io("read", path, &cause))?;
        Ok(Self::from_saved(path.display().to_string(), &bytes, limits)?.read_from(path))
    }

    /// Reads a file that this grammar refers to, and remembers it, so that a build can watch it.
    pub(crate) fn read_referenced(&self, path: PathBuf, limits: &Limits) -> Result<Self, Error> {
        let source = Self::read(&path, limits)?;
        self.referenced.lock().unwrap_or_else(PoisonError::into_inner).insert(path, source.clone());
        Ok(source)
    }

    #[cfg(feature = "cli")]
    pub(crate) fn referenced(&self) -> Vec<Self> {
        self.referenced.lock().unwrap_or_else(PoisonError::into_inner).values().cloned().collect()
    }

    /// Records the file that the text came from.
    pub(crate) fn read_from(self, path: &Path) -> Self {
        Self { path: Some(path.to_owned()), ..self }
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
        let line_end = text[..line_end].trim_end_matches('\r').len().max(start);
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
