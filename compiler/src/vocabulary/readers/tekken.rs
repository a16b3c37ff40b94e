//! Mistral's Tekken JSON: special tokens take the first ids, and the ranked tokens follow.

use std::borrow::Cow;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use rustc_hash::FxHashSet;
use serde::Deserialize;

use crate::error::Error;
use crate::vocabulary::invalid;
use crate::vocabulary::table::{Kind, Table};

/// What `mistral-common` 1.13 takes for the special tokens of a file that lists none.
const FIRST_SPECIAL_TOKENS: &str = "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] \
    [/AVAILABLE_TOOLS] [TOOL_RESULTS] [/TOOL_RESULTS] [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] \
    [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT]";

#[derive(Deserialize)]
struct File<'a> {
    config: Option<Config>,
    #[serde(borrow)]
    vocab: Option<Vec<Ranked<'a>>>,
    special_tokens: Option<Vec<Special>>,
}

#[derive(Deserialize)]
struct Config {
    default_vocab_size: u64,
    default_num_special_tokens: u64,
}

#[derive(Deserialize)]
struct Ranked<'a> {
    rank: u32,
    #[serde(borrow)]
    token_bytes: Cow<'a, str>,
}

#[derive(Deserialize)]
struct Special {
    rank: u64,
    token_str: String,
}

/// Returns false, and reads nothing, if this is some other JSON.
pub(super) fn read(text: &str, table: &mut Table) -> Result<bool, Error> {
    let file: File = serde_json::from_str(text)
        .map_err(|cause| invalid(format!("neither a tokenizer.json nor a Tekken file: {cause}")))?;
    let (Some(config), Some(ranked)) = (file.config, file.vocab) else { return Ok(false) };
    let (size, reserved) = (config.default_vocab_size, config.default_num_special_tokens);
    table.resize(size)?;
    if reserved > size {
        return Err(invalid(format!("it has {reserved} special tokens among {size} ids")));
    }
    for id in 0..reserved {
        table.set(id, Kind::Special, format!("<SPECIAL_{id}>").as_bytes())?;
    }
    let named = file.special_tokens.unwrap_or_else(|| {
        let names = (0..reserved).zip(FIRST_SPECIAL_TOKENS.split(' '));
        names.map(|(rank, name)| Special { rank, token_str: name.into() }).collect()
    });
    let mut seen = FxHashSet::default();
    for Special { rank, token_str } in named {
        if !seen.insert(rank) {
            return Err(invalid(format!("two special tokens have the rank {rank}")));
        }
        if rank >= reserved {
            return Err(invalid(format!(
                "the special token {rank} is not among the first {reserved}"
            )));
        }
        table.set(rank, Kind::Special, token_str.as_bytes())?;
    }
    let mut bytes = Vec::new();
    for Ranked { rank, token_bytes } in ranked {
        // The file ranks more tokens than the model has.
        let id = reserved + u64::from(rank);
        if id < size {
            if table.kind(id as u32) != Kind::Unused {
                return Err(invalid(format!("two tokens have the rank {rank}")));
            }
            bytes.clear();
            STANDARD
                .decode_vec(&*token_bytes, &mut bytes)
                .map_err(|_| invalid(format!("the token of rank {rank} is not base64")))?;
            table.set(id, Kind::Text, &bytes)?;
        }
    }
    Ok(true)
}
