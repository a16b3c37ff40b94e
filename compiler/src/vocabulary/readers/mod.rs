//! The tokenizer formats, told apart by their content.

mod gguf;
mod llama;
pub(super) mod merges;
mod pieces;
mod sentencepiece;
mod tekken;
mod tiktoken;
mod tokenizer_json;

use std::io::{BufReader, Read};

use super::invalid;
use super::table::{Kind, Table};
use crate::error::Error;
use crate::limits::{self, Limits};

/// The special tokens that end a text or a turn in well-known models.
const USUAL_STOPS: [&str; 15] = [
    "</s>",
    "<eos>",
    "<end_of_turn>",
    "<turn|>",
    "<|endoftext|>",
    "<|end_of_text|>",
    "<|im_end|>",
    "<|eot_id|>",
    "<|eom_id|>",
    "<|eot|>",
    "<|end|>",
    "<|return|>",
    "<|call|>",
    "<|END_OF_TURN_TOKEN|>",
    "<\u{FF5C}end\u{2581}of\u{2581}sentence\u{FF5C}>",
];

/// Reads a tokenizer into `table`, and returns the stop ids that the file gives or suggests.
pub(super) fn read(file: impl Read, table: &mut Table, limits: &Limits) -> Result<Vec<u32>, Error> {
    // Enough for the longest first line of a tiktoken file. A model's weights are never read.
    const HEAD_BYTES: u64 = 8192;
    let mut file = file.take(HEAD_BYTES);
    let mut head = Vec::new();
    file.read_to_end(&mut head).map_err(unreadable)?;
    file.set_limit(u64::MAX);
    let head = without_mark(&head);
    if head.starts_with(gguf::MAGIC) {
        return gguf::read(BufReader::new(head.chain(file)), table, limits);
    }
    let allowed = limits.memory_bytes.saturating_add(1);
    let mut file = head.chain(file).take(allowed);
    let stop_ids = if head.trim_ascii_start().starts_with(b"{") {
        read_json(&read_all(&mut file)?, table)
    } else if tiktoken::recognise(head) {
        tiktoken::read(&mut file, table)
    } else if sentencepiece::recognise(head) {
        sentencepiece::read(&read_all(&mut file)?, table)
    } else {
        Err(unknown_format(head))
    };
    // A reader that reached the limit saw a file that is cut short.
    let size = allowed - file.limit();
    limits::check("memory_bytes", limits.memory_bytes, size, "the size of the file")?;
    stop_ids
}

fn read_all(mut file: impl Read) -> Result<Vec<u8>, Error> {
    let mut bytes = Vec::new();
    file.read_to_end(&mut bytes).map_err(unreadable)?;
    Ok(bytes)
}

fn read_json(file: &[u8], table: &mut Table) -> Result<Vec<u32>, Error> {
    let text = str::from_utf8(file).map_err(|cause| invalid(format!("damaged JSON: {cause}")))?;
    if !tokenizer_json::read(text, table)? && !tekken::read(text, table)? {
        return Err(invalid("this JSON is neither a tokenizer.json nor a Tekken file")
            .with_help("give the model's tokenizer.json, or the folder that holds it"));
    }
    Ok(usual_stops(table))
}

fn usual_stops(table: &Table) -> Vec<u32> {
    let special = (0..table.len() as u32).filter(|&id| table.kind(id) == Kind::Special);
    let special: Vec<_> = special.filter_map(|id| Some((id, table.spelling(id)?))).collect();
    // Beside these, `<|end|>` only closes one message of a turn.
    let has_messages = special.iter().any(|token| matches!(token.1, b"<|return|>" | b"<|flush|>"));
    let names = USUAL_STOPS.iter().filter(|&&name| !(has_messages && name == "<|end|>"));
    let stops = |token: &&(u32, &[u8])| names.clone().any(|name| name.as_bytes() == token.1);
    special.iter().filter(stops).map(|token| token.0).collect()
}

/// Drops a UTF-8 byte order mark.
pub(super) fn without_mark(file: &[u8]) -> &[u8] {
    file.strip_prefix(b"\xEF\xBB\xBF").unwrap_or(file)
}

fn unknown_format(head: &[u8]) -> Error {
    if head.starts_with(b"version https://git-lfs") {
        return invalid("this is a Git LFS pointer, not the file itself")
            .with_help("run `git lfs pull`");
    }
    let message = match head {
        [] => "the file is empty",
        [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] => "the file is in UTF-16, and a tokenizer is in UTF-8",
        _ => "the file is in no known tokenizer format",
    };
    invalid(message)
        .with_help("give a tokenizer.json, or a tiktoken, SentencePiece, Tekken or GGUF file")
}

fn unreadable(cause: std::io::Error) -> Error {
    Error::new(crate::ErrorKind::Io, cause.to_string())
}

fn no_fixed_bytes(reason: &str) -> Error {
    invalid(format!("its tokens have no fixed bytes, so no mask can be exact: {reason}"))
}

const WORDPIECE: &str =
    "WordPiece drops the spaces between words, and guesses them when it decodes";
const WORD_ENDS: &str = "it marks the ends of words, and drops the spaces between them";
