//! A grammar's language as plain text, with no tokenizer.

#[cfg(feature = "cli")]
mod ending;

use std::sync::{Arc, OnceLock};

use cfgzip_runtime::format::{Automaton, FIRST_LETTER};
use cfgzip_runtime::{MatchError, MatcherOptions, OwnedMatcher};

use crate::artifact::Artifact;
use crate::automaton::walk::{self, Distances};
use crate::compile::compile_for_text;
use crate::error::{Error, ErrorKind};
use crate::limits;
use crate::options::CompileOptions;
use crate::source::Source;

/// Whether a text is in a grammar's language.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verdict {
    /// It is.
    Accepted,
    /// It is not.
    Rejected {
        /// The first byte that cannot follow the ones before it, or the length of a text that
        /// ends too early.
        offset: usize,
        /// The bytes that can come there.
        expected: Vec<u8>,
        /// Whether the text could have ended there.
        could_end: bool,
    },
    /// That depends on a token terminal which has no spelling, such as `<[5]>`.
    Undecided {
        /// The first place at which such a terminal can match.
        offset: usize,
    },
}

/// Judges texts, and makes random ones. A named token stands for its spelling.
#[derive(Clone, Debug)]
pub struct Recognizer {
    artifact: Artifact,
    distances: Arc<OnceLock<Distances>>,
}

impl Recognizer {
    /// Compiles a grammar, which takes no vocabulary.
    pub fn new(source: &Source, options: &CompileOptions) -> Result<Self, Error> {
        Ok(Self { artifact: compile_for_text(source, options)?, distances: Arc::default() })
    }

    /// The language of an artifact.
    pub fn from_artifact(artifact: &Artifact) -> Self {
        // The tables know token terminals only as letters, but the manifest has their spellings.
        let respelled = has_letters(artifact).then(|| {
            let grammar = artifact.manifest().options()?;
            let source = Source::new("the artifact's grammar", &artifact.manifest().source);
            let limits = artifact.limits.clone();
            Self::new(&source, &CompileOptions { grammar, limits, ..CompileOptions::default() })
        });
        let as_it_is = || Self { artifact: artifact.clone(), distances: Arc::default() };
        respelled.and_then(Result::ok).unwrap_or_else(as_it_is)
    }

    /// Whether `text` is in the language.
    pub fn judge(&self, text: &[u8]) -> Result<Verdict, Error> {
        let mut matcher = self.matcher()?;
        let has_letters = has_letters(&self.artifact);
        let (mut offset, mut first_token) = (0, None);
        loop {
            if has_letters && first_token.is_none() && matcher.expects_token() {
                first_token = Some(offset);
            }
            match text.get(offset..=offset) {
                Some(byte) if matcher.accept_bytes(byte)? => offset += 1,
                None if matcher.is_complete() => return Ok(Verdict::Accepted),
                _ => break,
            }
        }
        if let Some(offset) = first_token {
            return Ok(Verdict::Undecided { offset });
        }
        let allowed = matcher.next_bytes();
        let expected = (0..=u8::MAX).filter(|&byte| allowed[byte as usize]).collect();
        Ok(Verdict::Rejected { offset, expected, could_end: matcher.is_complete() })
    }

    /// A random text of the language. The same seed gives the same text.
    pub fn sample(&self, seed: u64) -> Result<Vec<u8>, Error> {
        walk::sample(&self.automaton(), self.distances(), seed)
    }

    fn distances(&self) -> &Distances {
        self.distances.get_or_init(|| Distances::new(&self.automaton()))
    }

    #[cfg(feature = "cli")]
    pub(crate) fn manifest(&self) -> &crate::artifact::Manifest {
        self.artifact.manifest()
    }

    pub(crate) fn automaton(&self) -> Automaton<'_> {
        self.artifact.automaton()
    }

    pub(crate) fn matcher(&self) -> Result<OwnedMatcher, Error> {
        let mut options = self.artifact.matcher_options();
        options.rollback_window = 1;
        Ok(self.artifact.matcher(&options)?)
    }
}

fn has_letters(artifact: &Artifact) -> bool {
    artifact.automaton().symbol_count > FIRST_LETTER
}

impl From<MatchError> for Error {
    fn from(error: MatchError) -> Self {
        let defaults = MatcherOptions::default();
        let kind = match error {
            MatchError::WorkLimit(value) => {
                return limits::exceeded("step_work", value, "the work of one step of the matcher");
            }
            MatchError::BufferFull => {
                ErrorKind::Limit { name: "max_bytes", value: defaults.max_bytes as u64 }
            }
            MatchError::DeadEnd => ErrorKind::Vocabulary,
            _ => ErrorKind::Options,
        };
        Error::new(kind, error.to_string())
    }
}
