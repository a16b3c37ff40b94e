//! Compiles a grammar and a vocabulary into an artifact that gives exact token masks.
#![forbid(unsafe_code)]

mod artifact;
mod automaton;
#[cfg(feature = "cli")]
mod check;
mod classes;
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;
mod compile;
mod dfa;
#[cfg(feature = "cli")]
mod diff;
mod error;
mod files;
mod formats;
mod grammar;
mod intern;
mod json;
#[doc(hidden)]
pub mod keywords;
mod lexing;
mod limits;
mod options;
mod regular;
#[cfg(feature = "cli")]
mod show;
mod source;
mod tables;
mod text;
mod vocabulary;

pub use artifact::Artifact;
pub use cfgzip_runtime::{Mask, MatchError, MatcherOptions, OwnedMatcher, OwnedTables, Tables};
pub use compile::compile;
pub use error::{Error, ErrorKind, Location, Warning};
#[doc(hidden)]
pub use formats::tools::tool_calls;
pub use limits::{Cancel, Limits};
pub use options::{
    CompileOptions, Dialect, ExtraKeys, Format, GrammarOptions, JsonOptions, KeyOrder, Lexer,
    ToolOptions, Whitespace,
};
pub use source::Source;
pub use text::{Recognizer, Verdict};
pub use vocabulary::{Token, Vocabulary, VocabularyOptions};
