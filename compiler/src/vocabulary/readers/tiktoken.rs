//! tiktoken files: one token a line, as its bytes in base64 and its id.

use std::io::Read;

use super::{llama, unreadable};
use crate::error::Error;
use crate::vocabulary::invalid;
use crate::vocabulary::table::{Kind, Table};

const PADDING: u8 = 0x40;
const NOT_BASE64: u8 = 0x80;
/// The six bits that each character stands for.
const SEXTETS: [u8; 256] = {
    let alphabet = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    let mut sextets = [NOT_BASE64; 256];
    let mut value = 0;
    while value < alphabet.len() {
        sextets[alphabet[value] as usize] = value as u8;
        value += 1;
    }
    sextets[b'=' as usize] = PADDING;
    sextets
};

/// Whether a file's first line is a token.
pub(super) fn recognise(file: &[u8]) -> bool {
    read_line(file.trim_ascii_start(), &mut Vec::new()).is_some()
}

/// Reads a block at a time: the page faults of holding the whole file cost as much as parsing it.
pub(super) fn read(mut file: impl Read, table: &mut Table) -> Result<Vec<u32>, Error> {
    const BLOCK_BYTES: u64 = 1 << 16;
    let (mut block, mut line) = (Vec::with_capacity(2 * BLOCK_BYTES as usize), 1);
    loop {
        let added = file.by_ref().take(BLOCK_BYTES).read_to_end(&mut block).map_err(unreadable)?;
        // With no line feed, this is the last line, or one too long to be a token.
        let end = block.iter().rposition(|&byte| byte == b'\n').map_or(block.len(), |at| at + 1);
        read_lines(&block[..end], &mut line, table)?;
        block.drain(..end);
        if added == 0 {
            return llama::append_special_tokens(table);
        }
    }
}

fn read_lines(mut text: &[u8], line: &mut usize, table: &mut Table) -> Result<(), Error> {
    let mut token = Vec::new();
    while let Some((&first, rest)) = text.split_first() {
        if first.is_ascii_whitespace() {
            *line += usize::from(first == b'\n');
            text = rest;
            continue;
        }
        let (id, rest) = read_line(text, &mut token)
            .ok_or_else(|| invalid(format!("line {line} is not base64 followed by an id")))?;
        if table.kind(id) != Kind::Unused {
            return Err(invalid(format!("line {line} repeats the id {id}")));
        }
        table.set(id.into(), Kind::Text, &token)?;
        text = rest;
    }
    Ok(())
}

/// Decodes the line at the start of `text` into `token`. Returns its id and the text after it.
#[inline(always)]
fn read_line<'a>(text: &'a [u8], token: &mut Vec<u8>) -> Option<(u32, &'a [u8])> {
    let is_blank = |byte: &u8| matches!(byte, b' ' | b'\t' | b'\r');
    let skip_blanks = |text: &'a [u8]| &text[text.iter().take_while(|b| is_blank(b)).count()..];
    token.clear();
    // Whisper's file writes its one empty token as a lone `=`.
    let rest = match text.strip_prefix(b"=") {
        Some(rest) => rest,
        None => decode_base64(text, token)?,
    };
    let rest = skip_blanks(rest.split_first().filter(|(blank, _)| is_blank(blank))?.1);
    let (digits, rest) = rest.split_at(rest.iter().take_while(|b| b.is_ascii_digit()).count());
    let id = digits
        .iter()
        .try_fold(0u32, |id, digit| id.checked_mul(10)?.checked_add((digit - b'0').into()))?;
    let rest = skip_blanks(rest);
    (!digits.is_empty() && matches!(rest.first(), None | Some(b'\n'))).then_some((id, rest))
}

/// Decodes the base64 at the start of `text`, and returns the text after it. On strings this
/// short, the `base64` crate took most of the time to load a vocabulary.
#[inline]
fn decode_base64<'a>(mut text: &'a [u8], bytes: &mut Vec<u8>) -> Option<&'a [u8]> {
    loop {
        let (group, rest) = text.split_first_chunk::<4>()?;
        let [a, b, c, d] = group.map(|character| SEXTETS[usize::from(character)]);
        let bits = [a, b, c, d].iter().fold(0, |bits, sextet| bits << 6 | u32::from(sextet & 63));
        bytes.extend_from_slice(&bits.to_be_bytes()[1..]);
        if (a | b | c | d) < PADDING && rest.first().is_some_and(|&next| next > b' ') {
            text = rest;
            continue;
        }
        let valid = ((a | b) < PADDING) & ((c | d) < NOT_BASE64) & (c & PADDING <= d & PADDING);
        bytes.truncate(bytes.len() - usize::from(c == PADDING) - usize::from(d == PADDING));
        return valid.then_some(rest);
    }
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::GeneralPurpose;
    use base64::engine::general_purpose::PAD;

    #[test]
    fn a_line_decodes_as_with_the_base64_crate() {
        let config = PAD.with_decode_allow_trailing_bits(true);
        let oracle = GeneralPurpose::new(&base64::alphabet::STANDARD, config);
        let mut rng = fastrand::Rng::with_seed(3);
        let mut token = Vec::new();
        for _ in 0..20_000 {
            let bytes: Vec<_> = (0..rng.usize(1..12)).map(|_| rng.u8(..)).collect();
            let mut encoded = oracle.encode(bytes).into_bytes();
            let at = rng.usize(..encoded.len());
            match rng.u32(..4) {
                0 => encoded[at] = b'=',
                1 => encoded[at] = rng.u8(b'!'..),
                2 => _ = encoded.remove(at),
                _ => {}
            }
            let read = super::read_line(&[&encoded[..], b" 7"].concat(), &mut token).is_some();
            assert_eq!(read.then_some(&token), oracle.decode(&encoded).ok().as_ref());
        }
    }
}
