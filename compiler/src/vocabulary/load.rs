//! From what the user calls a tokenizer to a [`Vocabulary`].

use std::fs::File;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::folder::{self, Config, TOKENIZER_FILES};
use super::hub::{Hub, Model};
use super::table::{Kind, Table};
use super::{Vocabulary, invalid, readers};
use crate::error::{Error, ErrorKind};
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
    /// Loads a tokenizer file, a model's folder, a Hugging Face model id, or `bytes`.
    ///
    /// A file is recognised by its content: `tokenizer.json`, tiktoken, SentencePiece, Tekken or
    /// GGUF. A model id is looked for in the standard cache, and downloaded if it is not there.
    pub fn load(tokenizer: impl AsRef<Path>, options: &VocabularyOptions) -> Result<Self, Error> {
        Self::load_from(tokenizer.as_ref(), options, &Hub::from_environment())
    }

    pub(super) fn load_from(
        path: &Path,
        options: &VocabularyOptions,
        hub: &Hub,
    ) -> Result<Self, Error> {
        let mut vocabulary = find(path, &options.limits, hub).map_err(|error| {
            let context = format!("cannot load the tokenizer `{}`", path.display());
            let wrapped = Error::new(error.kind(), format!("{context}: {}", error.message()));
            error.help().into_iter().fold(wrapped, Error::with_help)
        })?;
        if let Some(size) = options.size {
            let mut cut = (size..vocabulary.table.len()).rev();
            if let Some(last) = cut.find(|&id| vocabulary.table.kind(id as u32) == Kind::Text) {
                let message =
                    format!("the vocabulary size {size} is too small: token ids go up to {last}");
                return Err(Error::new(ErrorKind::Options, message)
                    .with_help("give the model's number of logits, or leave the size out"));
            }
            vocabulary.table.resize(size as u64)?;
        }
        let stop_ids = options.stop_ids.as_ref().unwrap_or(&vocabulary.stop_ids);
        let vocabulary = Self::new(vocabulary.name, vocabulary.table, stop_ids)?;
        Ok(Self { special_as_text: options.special_as_text, ..vocabulary })
    }
}

/// A vocabulary as its files give it, before the options and the checks.
struct Found {
    name: String,
    table: Table,
    stop_ids: Vec<u32>,
}

fn find(path: &Path, limits: &Limits, hub: &Hub) -> Result<Found, Error> {
    // A name that leaves out the rest of the path keeps artifacts the same on every machine.
    let name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned();
    if path == "bytes" {
        let Vocabulary { name, table, stop_ids, .. } = Vocabulary::bytes();
        Ok(Found { name, table, stop_ids })
    } else if path.is_dir() {
        read_folder(name, path, limits)
    } else if path.exists() {
        // Beside a file of any other name, a config.json may be anybody's.
        let beside = path.parent().filter(|_| TOKENIZER_FILES.contains(&name.as_str()));
        read(name, path, &beside.map(Config::read).transpose()?.unwrap_or_default(), limits)
    } else if let Some(model) = path.to_str().and_then(Model::parse) {
        read_folder(model.id.to_owned(), &hub.snapshot(model, limits)?, limits)
    } else {
        Err(invalid("there is no such file or folder").with_help(
            "give a tokenizer file, a model folder, a Hugging Face model id, or `bytes`",
        ))
    }
}

fn read_folder(name: String, path: &Path, limits: &Limits) -> Result<Found, Error> {
    read(name, &folder::find_tokenizer(path)?, &Config::read(path)?, limits)
}

fn read(name: String, path: &Path, config: &Config, limits: &Limits) -> Result<Found, Error> {
    let file = File::open(path).map_err(|cause| Error::io("read", path, &cause))?;
    let mut table = Table::new(limits);
    let mut of_file = readers::read(file, &mut table, limits)?;
    if table.len() == 0 {
        return Err(invalid("it has no tokens"));
    }
    config.add_tokens(&mut table)?;
    // A tokenizer may have tokens past the model's last logit. The model never gives those.
    if let Some(size) = config.size() {
        table.resize(size)?;
        of_file.retain(|&id| u64::from(id) < size);
    }
    let of_config = config.stop_ids(&table);
    Ok(Found { name, table, stop_ids: if of_config.is_empty() { of_file } else { of_config } })
}
