//! From the strings that tokenizer files hold to the bytes that a model's user sees.

use crate::error::Error;
use crate::vocabulary::invalid;
use crate::vocabulary::table::{Kind, Table};

/// The character that SentencePiece writes for a space.
pub(super) const SPACE_MARK: &str = "\u{2581}";

/// For each character of GPT-2's alphabet, its byte. Printable bytes stand for themselves, and
/// the others are numbered from U+0100.
const BYTE_OF_CHARACTER: [Option<u8>; 324] = {
    let mut bytes = [None; 324];
    let (mut byte, mut next) = (0, 256);
    while byte < 256 {
        if matches!(byte, 0x21..=0x7E | 0xA1..=0xAC | 0xAE..) {
            bytes[byte] = Some(byte as u8);
        } else {
            bytes[next] = Some(byte as u8);
            next += 1;
        }
        byte += 1;
    }
    bytes
};

/// How a tokenizer writes the bytes of its tokens.
#[derive(Clone, Debug, Default)]
pub(super) struct Notation {
    /// Each character stands for one byte, in GPT-2's alphabet.
    pub byte_level: bool,
    /// `<0x0A>` stands for that byte.
    pub byte_fallback: bool,
    /// Each first string stands for the second, which is no longer.
    pub replacements: Vec<(String, String)>,
}

impl Notation {
    pub fn sentencepiece() -> Self {
        Self { replacements: vec![(SPACE_MARK.into(), " ".into())], ..Self::default() }
    }

    /// The bytes of `piece`, in `buffer`.
    pub fn decode<'a>(&self, piece: &str, buffer: &'a mut Vec<u8>) -> &'a [u8] {
        buffer.clear();
        if self.byte_fallback
            && let Some(byte) = fallback_byte(piece)
        {
            buffer.push(byte);
            return buffer;
        }
        let mut piece = std::borrow::Cow::from(piece);
        for (from, to) in &self.replacements {
            if piece.contains(from) {
                piece = piece.replace(from, to).into();
            }
        }
        let mut map = |character| {
            buffer.push((*BYTE_OF_CHARACTER.get(character as usize)?)?);
            Some(())
        };
        // A piece with a character outside the alphabet is plain text, as in `tokenizers`.
        if !self.byte_level || piece.chars().try_for_each(&mut map).is_none() {
            buffer.clear();
            buffer.extend_from_slice(piece.as_bytes());
        }
        buffer
    }

    /// Defines a piece that has one of SentencePiece's type numbers, which GGUF shares.
    pub fn set_typed(
        &self,
        table: &mut Table,
        id: u64,
        (piece, piece_type): (&[u8], u64),
        buffer: &mut Vec<u8>,
    ) -> Result<(), Error> {
        const NORMAL: u64 = 1;
        const UNKNOWN: u64 = 2;
        const CONTROL: u64 = 3;
        const USER_DEFINED: u64 = 4;
        const BYTE: u64 = 6;
        match (piece_type, str::from_utf8(piece)) {
            (UNKNOWN | CONTROL, _) => table.set(id, Kind::Special, piece),
            (USER_DEFINED, _) if self.byte_level => table.set(id, Kind::Text, piece),
            (NORMAL | USER_DEFINED, Ok(text)) => {
                table.set(id, Kind::Text, self.decode(text, buffer))
            }
            (NORMAL | USER_DEFINED, Err(_)) => table.set(id, Kind::Text, piece),
            (BYTE, text) => match text.ok().and_then(fallback_byte) {
                Some(byte) => table.set(id, Kind::Text, &[byte]),
                None => Err(invalid(format!("the byte token {id} is not written like <0x0A>"))),
            },
            _ => table.set(id, Kind::Unused, &[]),
        }
    }
}

fn fallback_byte(piece: &str) -> Option<u8> {
    let digits = piece.strip_prefix("<0x")?.strip_suffix('>').filter(|digits| digits.len() == 2)?;
    u8::from_str_radix(digits, 16).ok()
}
