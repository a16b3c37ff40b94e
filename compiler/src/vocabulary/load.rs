//! Finding a tokenizer, telling its format, and applying the caller's options.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::table::{Kind, Table};
use super::{Vocabulary, invalid, llama, tiktoken};
use crate::error::Error;
use crate::limits::Limits;

/// The options of [`Vocabulary::load`].
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct VocabularyOptions {
    /// The model's number of logits, in place of the one in its files.
    pub size: Option<usize>,
    /// The ids that end a generation, in place of those in the model's files.
    pub stop_ids: Option<Vec<u32>>,
    /// Whether special tokens also match their spelling as text. Stop ids never do.
    pub special_as_text: bool,
    /// How large the vocabulary may be.
    pub limits: Limits,
}

impl Vocabulary {
    /// Loads `bytes` or a tiktoken file.
    pub fn load(tokenizer: impl AsRef<Path>, options: &VocabularyOptions) -> Result<Self, Error> {
        let path = tokenizer.as_ref();
        if path == "bytes" {
            return Ok(Self::bytes());
        }
        let file = std::fs::read(path).map_err(|cause| Error::io("read", path, &cause))?;
        if !tiktoken::recognise(&file) {
            return Err(invalid("not a tiktoken file"));
        }
        let mut table = Table::new(&options.limits);
        tiktoken::read(&file, &mut table)?;
        let fingerprint = table.fingerprint(false).map(|byte| format!("{byte:02x}")).concat();
        let mut stop_ids = Vec::new();
        if let Some(special) = llama::special_tokens(&fingerprint) {
            stop_ids.push(table.len() as u32 + 1);
            for name in special {
                table.set(table.len() as u64, Kind::Special, name.as_bytes())?;
            }
        }
        if let Some(size) = options.size {
            table.resize(size as u64)?;
        }
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        Self::new(name, table, options.stop_ids.as_ref().unwrap_or(&stop_ids))
    }
}
