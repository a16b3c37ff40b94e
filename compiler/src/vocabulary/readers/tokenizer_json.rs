//! Hugging Face's `tokenizer.json`.
//!
//! `tokenizers` gives no bytes, and takes many times longer to load a file than we need: it builds
//! the merges. So it reads only the decoder, whose kind says how the pieces are written.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::Value;
use tokenizers::DecoderWrapper;
use tokenizers::decoders::byte_level::ByteLevel;

use super::pieces::Notation;
use super::{WORD_ENDS, WORDPIECE, no_fixed_bytes};
use crate::error::Error;
use crate::vocabulary::invalid;
use crate::vocabulary::table::{Kind, Table};

#[derive(Deserialize)]
struct File<'a> {
    #[serde(default)]
    added_tokens: Vec<AddedToken>,
    #[serde(default)]
    pre_tokenizer: Value,
    #[serde(default)]
    decoder: Value,
    #[serde(borrow)]
    model: Option<Model<'a>>,
}

#[derive(Deserialize)]
struct AddedToken {
    id: u32,
    content: String,
    #[serde(default)]
    special: bool,
}

#[derive(Deserialize)]
#[serde(expecting = "the model of a tokenizer.json")]
struct Model<'a> {
    #[serde(rename = "type")]
    kind: Option<String>,
    #[serde(borrow)]
    vocab: Pieces<'a>,
    unk_token: Option<String>,
    unk_id: Option<u32>,
    byte_fallback: Option<bool>,
    continuing_subword_prefix: Option<String>,
    end_of_word_suffix: Option<String>,
}

#[derive(Deserialize)]
struct Piece<'a>(#[serde(borrow)] Cow<'a, str>);

/// BPE's map from piece to id, or Unigram's list of pieces with their scores.
struct Pieces<'a>(Vec<(Piece<'a>, u32)>);

impl<'de: 'a, 'a> Deserialize<'de> for Pieces<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Pieces(Vec::new()))
    }
}

impl<'de: 'a, 'a> Visitor<'de> for Pieces<'a> {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a map or a list of tokens")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut map: A) -> Result<Self, A::Error> {
        while let Some(entry) = map.next_entry()? {
            self.0.push(entry);
        }
        Ok(self)
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some((piece, IgnoredAny)) = list.next_element()? {
            self.0.push((piece, self.0.len() as u32));
        }
        Ok(self)
    }
}

/// Returns false, and reads nothing, if this is some other JSON.
pub(super) fn read(text: &str, table: &mut Table) -> Result<bool, Error> {
    let file: File = serde_json::from_str(text)
        .map_err(|cause| invalid(format!("not a whole tokenizer.json: {cause}")))?;
    let Some(model) = &file.model else { return Ok(false) };
    let notation = notation(&file, model)?;
    let mut buffer = Vec::new();
    for (Piece(piece), id) in &model.vocab.0 {
        if table.kind(*id) != Kind::Unused {
            return Err(invalid(format!("two tokens have the id {id}")));
        }
        if model.unk_id == Some(*id) || model.unk_token.as_deref() == Some(piece) {
            table.set((*id).into(), Kind::Special, piece.as_bytes())?;
        } else {
            table.set((*id).into(), Kind::Text, notation.decode(piece, &mut buffer))?;
        }
    }
    for AddedToken { id, content, special } in &file.added_tokens {
        let decoded = notation.decode(content, &mut buffer);
        let (kind, bytes) = match table.kind(*id) {
            kind if *special || kind == Kind::Special => (Kind::Special, content.as_bytes()),
            // An added "café" is found in the text as it is; its é is not GPT-2's letter for 0xE9.
            Kind::Unused if notation.byte_level && str::from_utf8(decoded).is_err() => {
                (Kind::Text, content.as_bytes())
            }
            _ => (Kind::Text, decoded),
        };
        table.set((*id).into(), kind, bytes)?;
    }
    Ok(true)
}

fn notation(file: &File<'_>, model: &Model<'_>) -> Result<Notation, Error> {
    let marks_words = |mark: &Option<String>| mark.as_ref().is_some_and(|mark| !mark.is_empty());
    if model.kind.as_deref() == Some("WordPiece") || marks_words(&model.continuing_subword_prefix) {
        return Err(no_fixed_bytes(WORDPIECE));
    }
    if marks_words(&model.end_of_word_suffix) {
        return Err(no_fixed_bytes(WORD_ENDS));
    }
    let mut notation =
        Notation { byte_fallback: model.byte_fallback == Some(true), ..Notation::default() };
    let mut todo = decoders(file)?;
    todo.reverse();
    let mut fused = false;
    while let Some(decoder) = todo.pop() {
        match decoder {
            DecoderWrapper::Sequence(list) => {
                todo.extend(list.get_decoders().iter().rev().cloned())
            }
            DecoderWrapper::ByteLevel(_) => (notation.byte_level, fused) = (true, true),
            DecoderWrapper::ByteFallback(_) => notation.byte_fallback = true,
            DecoderWrapper::Fuse(_) => fused = true,
            DecoderWrapper::Metaspace(metaspace) if !notation.byte_level => {
                notation.replacements.push((metaspace.get_replacement().into(), " ".into()));
            }
            DecoderWrapper::Replace(replace) if !notation.byte_level => {
                let form = serde_json::to_value(&replace).unwrap_or_default();
                let local = |from: &&str| from.chars().count() == 1 || !fused && !from.is_empty();
                let from = form["pattern"]["String"].as_str().filter(local);
                match from.filter(|from| replace.content.len() <= from.len()) {
                    Some(from) => notation.replacements.push((from.into(), replace.content)),
                    None => return Err(no_fixed_bytes(REWRITES)),
                }
            }
            // This trims the ends of the whole text: see the leading-space option.
            DecoderWrapper::Strip(_) if fused => {}
            DecoderWrapper::WordPiece(_) => return Err(no_fixed_bytes(WORDPIECE)),
            DecoderWrapper::BPE(_) => return Err(no_fixed_bytes(WORD_ENDS)),
            _ => return Err(no_fixed_bytes(REWRITES)),
        }
    }
    if notation.replacements.len() > MAX_REWRITES {
        return Err(invalid(format!("its decoder has more than {MAX_REWRITES} rewrites")));
    }
    Ok(notation)
}

/// Each is tried on every token. Real decoders have one.
const MAX_REWRITES: usize = 16;
const REWRITES: &str = "its decoder rewrites the text that the tokens spell";

/// The decoder, or failing that the steps of the pre-tokenizer that are their own decoders.
fn decoders(file: &File<'_>) -> Result<Vec<DecoderWrapper>, Error> {
    let mut forms = vec![&file.decoder];
    if file.decoder.is_null() {
        let steps = file.pre_tokenizer["pretokenizers"].as_array().into_iter().flatten();
        let decodes = |step: &&Value| step["type"] == "ByteLevel" || step["type"] == "Metaspace";
        forms = steps.chain([&file.pre_tokenizer]).filter(decodes).collect();
    }
    if forms.is_empty() {
        return Err(no_fixed_bytes("it has no decoder, so spaces are put between its tokens"));
    }
    let read = |form: &Value| {
        let kind = &form["type"];
        // Its settings are about offsets and encoding, so a file may leave them out.
        if kind == "ByteLevel" {
            return Ok(ByteLevel::default().into());
        }
        DecoderWrapper::deserialize(form)
            .map_err(|cause| invalid(format!("the decoder {kind} cannot be read: {cause}")))
    };
    forms.into_iter().map(read).collect()
}
