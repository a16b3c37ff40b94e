//! The options of a compile.

use std::time::Instant;

use serde::{Deserialize, Serialize};

use crate::formats::Format;
use crate::formats::gbnf::Dialect;
use crate::formats::json_schema::JsonOptions;
use crate::limits::{Budget, Cancel, Limits};

/// How a grammar's text is read. These decide the language, and an artifact records them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct GrammarOptions {
    /// The format. By default it is guessed from the source's extension, and otherwise GBNF.
    pub format: Option<Format>,
    /// The start rule, in place of the format's own (`root` in GBNF, `start` in Lark).
    pub start: Option<String>,
    /// Whose reading of GBNF to follow where the dialects conflict.
    pub dialect: Dialect,
    /// Requires one space before the text: SentencePiece models write one before their first
    /// word, and their decoders drop it.
    pub leading_space: bool,
    /// How JSON Schemas are compiled, also those inside Lark grammars and structural tags.
    pub json: JsonOptions,
}

/// The options of [`compile`](crate::compile).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct CompileOptions {
    /// How the grammar is read.
    pub grammar: GrammarOptions,
    /// Threads to compile with; 0 means one for each core. The artifact does not depend on it.
    pub threads: usize,
    /// Whether rules are merged into their users. Masks are the same without, only slower.
    #[doc(hidden)]
    pub inline: bool,
    /// How large the input may be.
    pub limits: Limits,
    /// When to give up.
    pub deadline: Option<Instant>,
    /// Stops the compile from another thread.
    pub cancel: Cancel,
}

impl Default for CompileOptions {
    fn default() -> Self {
        Self {
            grammar: GrammarOptions::default(),
            threads: 1,
            inline: true,
            limits: Limits::default(),
            deadline: None,
            cancel: Cancel::default(),
        }
    }
}

impl CompileOptions {
    pub(crate) fn thread_count(&self) -> usize {
        match self.threads {
            0 => std::thread::available_parallelism().map_or(1, usize::from),
            threads => threads,
        }
    }

    pub(crate) fn budget(&self) -> Budget {
        Budget::new(&self.limits, self.deadline, &self.cancel)
    }
}
