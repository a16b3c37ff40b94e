//! tiktoken files: one token a line, as its bytes in base64 and its id.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use super::llama;
use crate::error::Error;
use crate::vocabulary::invalid;
use crate::vocabulary::table::{Kind, Table};

/// Whether a file's first line is a token.
pub(super) fn recognise(file: &[u8]) -> bool {
    read_line(file.trim_ascii_start(), &mut Vec::new()).is_some()
}

pub(super) fn read(file: &[u8], table: &mut Table) -> Result<Vec<u32>, Error> {
    let mut token = Vec::new();
    let mut rest = file.trim_ascii_start();
    while !rest.is_empty() {
        let line = || 1 + file[..file.len() - rest.len()].iter().filter(|&&b| b == b'\n').count();
        let (id, after) = read_line(rest, &mut token)
            .ok_or_else(|| invalid(format!("line {} is not base64 followed by an id", line())))?;
        if table.kind(id) != Kind::Unused {
            return Err(invalid(format!("line {} repeats the id {id}", line())));
        }
        table.set(id.into(), Kind::Text, &token)?;
        rest = after.trim_ascii_start();
    }
    llama::append_special_tokens(table)
}

/// Decodes the line at the start of `text` into `token`. Returns its id and the text after it.
#[inline]
fn read_line<'a>(text: &'a [u8], token: &mut Vec<u8>) -> Option<(u32, &'a [u8])> {
    let is_blank = |byte: &u8| matches!(byte, b' ' | b'\t' | b'\r');
    let skip_blanks = |text: &'a [u8]| &text[text.iter().take_while(|b| is_blank(b)).count()..];
    let (encoded, rest) = text.split_at(text.iter().position(|&byte| byte <= b' ')?);
    token.clear();
    // Whisper's file writes its one empty token as a lone `=`.
    if encoded != b"=" {
        STANDARD.decode_vec(encoded, token).ok()?;
    }
    let rest = skip_blanks(rest);
    let (digits, rest) = rest.split_at(rest.iter().take_while(|b| b.is_ascii_digit()).count());
    let id = digits
        .iter()
        .try_fold(0u32, |id, digit| id.checked_mul(10)?.checked_add((digit - b'0').into()))?;
    let rest = skip_blanks(rest);
    (!digits.is_empty() && matches!(rest.first(), None | Some(b'\n'))).then_some((id, rest))
}
