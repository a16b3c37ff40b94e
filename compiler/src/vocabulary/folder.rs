//! A model's folder: which file is its tokenizer, and what its config files add.

use std::io::ErrorKind::NotFound;
use std::path::{Path, PathBuf};

use serde_json::Value;

use super::invalid;
use super::readers::without_mark;
use super::table::{Kind, Table};
use crate::error::{Error, abridged};
use crate::files::read_at_most;
use crate::limits::{self, Limits};

/// The usual names of a tokenizer, best first.
pub(super) const TOKENIZER_FILES: [&str; 6] = [
    "tokenizer.json",
    "tekken.json",
    "tokenizer.model",
    "spiece.model",
    "tiktoken.model",
    PIECES_FILE,
];
/// These two are a tokenizer only together.
pub(super) const PIECES_FILE: &str = "vocab.json";
pub(super) const MERGES_FILE: &str = "merges.txt";
pub(super) const CONFIG_FILES: [&str; 3] =
    ["config.json", "generation_config.json", "tokenizer_config.json"];

pub(super) fn usual_tokenizer(folder: &Path) -> Option<PathBuf> {
    let is_whole = |path: &PathBuf| !path.ends_with(PIECES_FILE) || merges_of(path).is_some();
    TOKENIZER_FILES.iter().map(|name| folder.join(name)).filter(is_whole).find(|it| it.is_file())
}

/// The file of merges, if `tokenizer` is the pieces that go with one.
pub(super) fn merges_of(tokenizer: &Path) -> Option<PathBuf> {
    let merges = tokenizer.with_file_name(MERGES_FILE);
    (tokenizer.ends_with(PIECES_FILE) && merges.is_file()).then_some(merges)
}

/// The tokenizer in `folder`: one with a usual name, or else the only candidate.
pub(super) fn find_tokenizer(folder: &Path) -> Result<PathBuf, Error> {
    if let Some(path) = usual_tokenizer(folder) {
        return Ok(path);
    }
    let entries = folder.read_dir().map_err(|cause| Error::io("read", folder, &cause))?;
    let is_candidate = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
        let is_named_so = name.ends_with(".gguf")
            || name.ends_with(".tiktoken")
            || name.starts_with("tokenizer.model.v");
        is_named_so && path.is_file()
    };
    let mut found: Vec<_> =
        entries.flatten().map(|entry| entry.path()).filter(is_candidate).collect();
    match (found.pop(), found.is_empty()) {
        (Some(only), true) => Ok(only),
        (Some(_), false) => {
            Err(invalid("the folder holds several tokenizers").with_help("give one of its files"))
        }
        (None, _) => {
            let names = TOKENIZER_FILES.join(", ");
            Err(invalid(format!("the folder holds none of {names} with {MERGES_FILE}"))
                .with_help("if the tokenizer has another name, give that file"))
        }
    }
}

/// The config files of a model. One that is not there is null.
#[derive(Default)]
pub(super) struct Config {
    model: Value,
    generation: Value,
    tokenizer: Value,
}

impl Config {
    pub fn read(folder: &Path, limits: &Limits) -> Result<Self, Error> {
        let [model, generation, tokenizer] =
            CONFIG_FILES.map(|name| read_json(folder, name, limits));
        Ok(Self { model: model?, generation: generation?, tokenizer: tokenizer? })
    }

    /// Adds the tokens that the tokenizer's own file may lack, and masks those marked special.
    pub fn add_tokens(&self, table: &mut Table) -> Result<(), Error> {
        for (id, token) in self.tokenizer["added_tokens_decoder"].as_object().into_iter().flatten()
        {
            let (Ok(id), Some(content)) = (id.parse::<u32>(), token["content"].as_str()) else {
                return Err(invalid(format!("tokenizer_config.json has a damaged token {id:?}")));
            };
            let kind = if token["special"] == true { Kind::Special } else { Kind::Text };
            if kind == Kind::Special || table.kind(id) == Kind::Unused {
                table.set(id.into(), kind, content.as_bytes())?;
            }
        }
        Ok(())
    }

    /// The number of logits.
    pub fn size(&self) -> Result<Option<u64>, Error> {
        let size = self.of_text_model("vocab_size").unwrap_or(&Value::Null);
        whole_number("vocab_size", size)
            .map_err(|error| error.with_help("give the number of logits with the option `size`"))
    }

    /// The ids that the generation settings stop on, and the tokenizer's end token.
    pub fn stop_ids(&self, table: &Table) -> Result<Vec<u32>, Error> {
        let of_generation = self.generation.get("eos_token_id").filter(|ids| !ids.is_null());
        let listed = match of_generation.or(self.of_text_model("eos_token_id")) {
            Some(Value::Array(ids)) => ids,
            one => one.map_or(&[][..], std::slice::from_ref),
        };
        let listed = listed.iter().filter_map(|id| whole_number("eos_token_id", id).transpose());
        let listed = listed.collect::<Result<Vec<u32>, _>>();
        let listed = listed
            .map_err(|error| error.with_help("give the stop ids with the option `stop_ids`"))?;
        let end = &self.tokenizer["eos_token"];
        let end = end.as_str().or(end["content"].as_str());
        let named = end.into_iter().flat_map(|name| table.ids_spelled(name.as_bytes()));
        Ok(listed.into_iter().chain(named.filter(|&id| table.kind(id) == Kind::Special)).collect())
    }

    /// A setting of the language model, which a model with several parts keeps in a section.
    fn of_text_model(&self, key: &str) -> Option<&Value> {
        let sections = ["text_config", "llm_config", "language_config", "decoder"];
        let places = sections.iter().map(|&name| &self.model[name]).chain([&self.model]);
        places.map(|place| &place[key]).find(|value| !value.is_null())
    }
}

/// `None` for null and for a negative integer, which is how some configs say "none".
fn whole_number<T: TryFrom<u64>>(key: &str, value: &Value) -> Result<Option<T>, Error> {
    if value.is_null() || value.as_i64().is_some_and(i64::is_negative) {
        return Ok(None);
    }
    let number = value.as_u64().and_then(|number| T::try_from(number).ok());
    number.map(Some).ok_or_else(|| {
        invalid(format!("the model's `{key}` cannot be {}", abridged(&value.to_string())))
    })
}

fn read_json(folder: &Path, name: &str, limits: &Limits) -> Result<Value, Error> {
    let path = folder.join(name);
    let text = match path.metadata() {
        Err(cause) if cause.kind() == NotFound => return Ok(Value::Null),
        // Opening a pipe would wait for a writer.
        Ok(found) if !found.is_file() => return Err(invalid(format!("{name} is not a file"))),
        _ => read_text(&path, limits)?,
    };
    serde_json::from_str(&with_finite_numbers(&text))
        .map_err(|cause| invalid(format!("{name} is damaged: {cause}")))
}

pub(super) fn read_text(path: &Path, limits: &Limits) -> Result<String, Error> {
    let bytes = read_at_most(path, limits.memory_bytes);
    let bytes = bytes.map_err(|cause| Error::io("read", path, &cause))?;
    let name = path.file_name().unwrap_or_default().display();
    let what = format!("the size of {name}");
    limits::check("memory_bytes", limits.memory_bytes, bytes.len() as u64, &what)?;
    let text = str::from_utf8(without_mark(&bytes)).map(str::to_owned);
    text.map_err(|cause| invalid(format!("{name} is damaged: {cause}")))
}

/// Python writes numbers that JSON lacks, in settings that we do not read.
fn with_finite_numbers(text: &str) -> String {
    let (mut json, mut in_string) = (String::with_capacity(text.len()), false);
    for piece in text.split_inclusive('"') {
        if in_string {
            json += piece;
        } else {
            json += &piece.replace("Infinity", "0.0").replace("NaN", "0.0");
        }
        let backslashes = piece.bytes().rev().skip(1).take_while(|&byte| byte == b'\\').count();
        in_string = !in_string || backslashes % 2 == 1;
    }
    json
}
