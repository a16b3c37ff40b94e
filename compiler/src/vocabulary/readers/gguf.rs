//! The metadata at the start of a GGUF model. The tensors after it are never read.

use std::collections::BTreeMap;
use std::io::{self, Read};

use super::pieces::{Notation, SPACE_MARK};
use super::{WORDPIECE, no_fixed_bytes, unreadable, usual_stops};
use crate::error::Error;
use crate::limits::{self, Limits};
use crate::vocabulary::invalid;
use crate::vocabulary::table::{Kind, Table};

pub(super) const MAGIC: &[u8] = b"GGUF";

// The types of values that are not numbers.
const STRING: u64 = 8;
const ARRAY: u64 = 9;
/// The format's own bound on a key, which is ample for the other strings that we keep.
const LONGEST_STRING: u64 = u16::MAX as u64;
const STOP_KEYS: [&str; 3] =
    ["tokenizer.ggml.eos_token_id", "tokenizer.ggml.eot_token_id", "tokenizer.ggml.eom_token_id"];

/// What we keep of the metadata.
struct Metadata {
    /// The tokens as they are written, all as text.
    pieces: Table,
    types: Option<Vec<u64>>,
    strings: BTreeMap<String, String>,
    integers: BTreeMap<String, u64>,
}

pub(super) fn read(file: impl Read, table: &mut Table, limits: &Limits) -> Result<Vec<u32>, Error> {
    let metadata = Reader { file, position: 0, limits }.metadata()?;
    let notation = metadata.notation()?;
    let count = metadata.pieces.len();
    if metadata.types.as_ref().is_some_and(|types| types.len() != count) {
        return Err(invalid("the GGUF has not as many token types as tokens"));
    }
    let mut buffer = Vec::new();
    for id in 0..count {
        let piece = metadata.pieces.spelling(id as u32).unwrap_or_default();
        let piece_type = metadata.types.as_ref().map_or(1, |types| types[id]);
        notation.set_typed(table, id as u64, (piece, piece_type), &mut buffer)?;
    }
    let size_key = format!("{}.vocab_size", metadata.string("general.architecture"));
    if let Some(&size) = metadata.integers.get(&size_key).filter(|&&size| size > count as u64) {
        table.resize(size)?;
    }
    let listed = STOP_KEYS.into_iter().filter_map(|key| {
        let id = *metadata.integers.get(key)?;
        // Some converters write -1 for "none".
        (id < table.len() as u64).then_some(id as u32)
    });
    Ok(listed.chain(usual_stops(table)).collect())
}

impl Metadata {
    fn string(&self, key: &str) -> &str {
        self.strings.get(key).map_or("", String::as_str)
    }

    fn notation(&self) -> Result<Notation, Error> {
        // The space mark is not in GPT-2's alphabet, so a normal one shows another notation.
        let is_normal =
            |id: u32| self.types.as_ref().is_none_or(|types| types.get(id as usize) == Some(&1));
        let marks_spaces = || self.pieces.ids_spelled(SPACE_MARK.as_bytes()).any(is_normal);
        match self.string("tokenizer.ggml.model") {
            "" | "none" | "no_vocab" => Err(invalid("the GGUF holds no tokenizer")),
            "bert" => Err(no_fixed_bytes(WORDPIECE)),
            "gpt2" if self.string("tokenizer.ggml.pre") == "soprano" => Ok(Notation::default()),
            "gpt2" if !marks_spaces() => Ok(Notation { byte_level: true, ..Notation::default() }),
            "gpt2" | "llama" | "t5" | "gemma4" => {
                Ok(Notation { byte_fallback: self.types.is_none(), ..Notation::sentencepiece() })
            }
            "plamo2" | "plamo3" => Ok(Notation::default()),
            other => Err(invalid(format!("the GGUF's kind of tokenizer, {other:?}, is not known"))
                .with_help("give the model's tokenizer.json instead")),
        }
    }
}

struct Reader<'a, R> {
    file: R,
    position: u64,
    limits: &'a Limits,
}

impl<R: Read> Reader<'_, R> {
    fn metadata(&mut self) -> Result<Metadata, Error> {
        self.skip(MAGIC.len() as u64)?;
        match self.integer(4)? {
            2 | 3 => {}
            version if version & 0xFFFF == 0 => return Err(invalid("the GGUF is big-endian")),
            version => return Err(invalid(format!("the GGUF has version {version}, not 2 or 3"))),
        }
        let _tensors = self.integer(8)?;
        let mut metadata = Metadata {
            pieces: Table::new(self.limits),
            types: None,
            strings: BTreeMap::new(),
            integers: BTreeMap::new(),
        };
        for _ in 0..self.integer(8)? {
            self.entry(&mut metadata)?;
        }
        Ok(metadata)
    }

    fn entry(&mut self, metadata: &mut Metadata) -> Result<(), Error> {
        let mut buffer = Vec::new();
        let key = String::from_utf8_lossy(self.string(&mut buffer)?).into_owned();
        match (key.as_str(), self.integer(4)?) {
            ("", _) => return Err(self.damaged("an empty key")),
            ("tokenizer.ggml.tokens", ARRAY) => {
                let (STRING, count) = self.token_array()? else {
                    return Err(self.damaged("tokens that are not strings"));
                };
                for id in 0..count {
                    metadata.pieces.set(id, Kind::Text, self.string(&mut buffer)?)?;
                }
            }
            ("tokenizer.ggml.token_type", ARRAY) => {
                let (item, count) = self.token_array()?;
                let width = self.width(item)?;
                metadata.types =
                    Some((0..count).map(|_| self.integer(width)).collect::<Result<_, _>>()?);
            }
            ("general.architecture" | "tokenizer.ggml.model" | "tokenizer.ggml.pre", STRING) => {
                let value = String::from_utf8_lossy(self.string(&mut buffer)?).into_owned();
                metadata.strings.insert(key, value);
            }
            // Another part of the model may have a list of sizes.
            (name, value_type)
                if STOP_KEYS.contains(&name)
                    || name.ends_with(".vocab_size") && !matches!(value_type, STRING | ARRAY) =>
            {
                let value = self.integer(self.width(value_type)?)?;
                metadata.integers.insert(key, value);
            }
            (_, value_type) => self.skip_value(value_type)?,
        }
        Ok(())
    }

    /// The type and the number of items of an array that has one for each token.
    fn token_array(&mut self) -> Result<(u64, u64), Error> {
        let (item, count) = (self.integer(4)?, self.integer(8)?);
        limits::check("tokens", self.limits.tokens, count, "the number of tokens that it claims")?;
        Ok((item, count))
    }

    fn skip_value(&mut self, value_type: u64) -> Result<(), Error> {
        // For each open array, the type and the number of the items that are left.
        let mut open = vec![(value_type, 1)];
        while let Some((item, count)) = open.pop() {
            match (item, count) {
                (_, 0) => {}
                (STRING, _) => {
                    (0..count).try_for_each(|_| self.integer(8).and_then(|len| self.skip(len)))?
                }
                (ARRAY, _) => {
                    open.extend([(ARRAY, count - 1), (self.integer(4)?, self.integer(8)?)]);
                    limits::check(
                        "nesting",
                        self.limits.nesting,
                        open.len() as u64,
                        "the depth of arrays",
                    )?;
                }
                _ => self.skip(count.saturating_mul(self.width(item)? as u64))?,
            }
        }
        Ok(())
    }

    /// The bytes in a number of this type.
    fn width(&self, value_type: u64) -> Result<usize, Error> {
        match value_type {
            0 | 1 | 7 => Ok(1),
            2 | 3 => Ok(2),
            4..=6 => Ok(4),
            10..=12 => Ok(8),
            _ => Err(self.damaged("no number where one belongs")),
        }
    }

    fn integer(&mut self, width: usize) -> Result<u64, Error> {
        let mut bytes = [0; 8];
        self.fill(&mut bytes[..width])?;
        Ok(u64::from_le_bytes(bytes))
    }

    fn string<'b>(&mut self, buffer: &'b mut Vec<u8>) -> Result<&'b [u8], Error> {
        let len = self.integer(8)?;
        if len > LONGEST_STRING {
            return Err(self.damaged(&format!("a name of {len} bytes")));
        }
        buffer.resize(len as usize, 0);
        self.fill(buffer)?;
        Ok(buffer)
    }

    fn skip(&mut self, mut len: u64) -> Result<(), Error> {
        self.check_room(len)?;
        let mut scratch = [0; 256];
        while len > 0 {
            let step = len.min(scratch.len() as u64);
            self.fill(&mut scratch[..step as usize])?;
            len -= step;
        }
        Ok(())
    }

    #[inline]
    fn fill(&mut self, bytes: &mut [u8]) -> Result<(), Error> {
        self.check_room(bytes.len() as u64)?;
        self.position += bytes.len() as u64;
        self.file.read_exact(bytes).map_err(|cause| match cause.kind() {
            io::ErrorKind::UnexpectedEof => invalid("the GGUF is cut short inside its metadata"),
            _ => unreadable(cause),
        })
    }

    #[inline]
    fn check_room(&self, len: u64) -> Result<(), Error> {
        let (limit, end) = (self.limits.memory_bytes, self.position.saturating_add(len));
        limits::check("memory_bytes", limit, end, "the size of the metadata that it claims")
    }

    fn damaged(&self, found: &str) -> Error {
        invalid(format!("the GGUF is damaged: it has {found} before byte {}", self.position))
    }
}
