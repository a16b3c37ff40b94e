//! SentencePiece's `.model`: a protocol buffer, of which we need a few fields.

use super::no_fixed_bytes;
use super::pieces::Notation;
use crate::error::Error;
use crate::vocabulary::invalid;
use crate::vocabulary::table::{Kind, Table};

// Field numbers in sentencepiece_model.proto: of the model, of a piece, and of the settings.
const PIECE: u64 = 1;
const TRAINER: u64 = 2;
const NORMALIZER: u64 = 3;
const DENORMALIZER: u64 = 5;
const PIECE_TEXT: u64 = 1;
const PIECE_TYPE: u64 = 3;
const TRAINER_EOS_PIECE: u64 = 47;
const DENORMALIZER_RULES: u64 = 2;

/// Whether a file starts with a piece.
pub(super) fn recognise(mut head: &[u8]) -> bool {
    let Some((PIECE, Value::Bytes(mut piece))) = next_field(&mut head) else { return false };
    matches!(next_field(&mut piece), Some((PIECE_TEXT, Value::Bytes(_))))
}

pub(super) fn read(file: &[u8], table: &mut Table) -> Result<Vec<u32>, Error> {
    let notation = Notation::sentencepiece();
    let mut buffer = Vec::new();
    let mut stop: &[u8] = b"</s>";
    let mut has_settings = false;
    for_each_field(file, |number, value| {
        let Value::Bytes(message) = value else { return Ok(()) };
        has_settings |= matches!(number, TRAINER | NORMALIZER);
        if !matches!(number, PIECE | TRAINER | DENORMALIZER) {
            return Ok(());
        }
        let mut piece: (&[u8], u64) = (&[], 1);
        for_each_field(message, |field, value| {
            match (number, field, value) {
                (PIECE, PIECE_TEXT, Value::Bytes(text)) => piece.0 = text,
                (PIECE, PIECE_TYPE, Value::Integer(piece_type)) => piece.1 = piece_type,
                (TRAINER, TRAINER_EOS_PIECE, Value::Bytes(text)) => stop = text,
                (DENORMALIZER, DENORMALIZER_RULES, Value::Bytes([_, ..])) => {
                    return Err(no_fixed_bytes("its denormalizer rewrites the decoded text"));
                }
                _ => {}
            }
            Ok(())
        })?;
        if number == PIECE {
            notation.set_typed(table, table.len() as u64, piece, &mut buffer)?;
        }
        Ok(())
    })?;
    // The settings follow the pieces, so they show that no piece was cut off.
    if !has_settings {
        return Err(damaged());
    }
    Ok(table.ids_spelled(stop).filter(|&id| table.kind(id) == Kind::Special).collect())
}

enum Value<'a> {
    Integer(u64),
    Bytes(&'a [u8]),
    Fixed,
}

fn damaged() -> Error {
    invalid("the SentencePiece model is cut short or damaged")
}

fn for_each_field<'a>(
    mut message: &'a [u8],
    mut visit: impl FnMut(u64, Value<'a>) -> Result<(), Error>,
) -> Result<(), Error> {
    while !message.is_empty() {
        let (number, value) = next_field(&mut message).ok_or_else(damaged)?;
        visit(number, value)?;
    }
    Ok(())
}

fn next_field<'a>(message: &mut &'a [u8]) -> Option<(u64, Value<'a>)> {
    let key = next_integer(message)?;
    let value = match key & 7 {
        0 => Value::Integer(next_integer(message)?),
        1 => message.split_off(..8).map(|_| Value::Fixed)?,
        2 => {
            let len = usize::try_from(next_integer(message)?).ok()?;
            Value::Bytes(message.split_off(..len)?)
        }
        5 => message.split_off(..4).map(|_| Value::Fixed)?,
        _ => return None,
    };
    Some((key >> 3, value))
}

fn next_integer(message: &mut &[u8]) -> Option<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = *message.split_off_first()?;
        value |= u64::from(byte & 0x7F) << shift;
        if byte < 0x80 {
            return Some(value);
        }
    }
    None
}
