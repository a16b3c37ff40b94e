//! Compiles a grammar and a vocabulary into an artifact that gives exact token masks.
#![forbid(unsafe_code)]

mod dfa;
mod error;
mod files;
mod formats;
mod grammar;
mod intern;
mod json;
mod limits;
mod options;
mod regular;
mod source;
mod vocabulary;

pub use error::{Error, ErrorKind, Location, Warning};
pub use formats::Format;
pub use formats::gbnf::Dialect;
pub use limits::{Cancel, Limits};
pub use options::{CompileOptions, GrammarOptions};
pub use source::Source;
pub use vocabulary::{Token, Vocabulary, VocabularyOptions};
