//! Turning a file, however an editor saved it, into clean text.

use encoding_rs::{Decoder, DecoderResult};

/// The text, or else the part of it before the first bytes that are no character.
pub(super) fn decode(bytes: &[u8], decoder: &mut Decoder) -> Result<String, String> {
    let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len());
    let mut text = String::with_capacity(room.unwrap_or_default());
    match decoder.decode_to_string_without_replacement(bytes, &mut text, true) {
        (DecoderResult::InputEmpty, _) => Ok(text),
        _ => Err(text),
    }
}

/// Drops the carriage returns before each line feed. In a text with no line feed, they end the
/// lines themselves. Any other carriage return is a character, which a literal may hold.
pub(super) fn with_line_feeds(text: String) -> String {
    if !text.contains('\r') {
        return text;
    }
    if !text.contains('\n') {
        return text.replace('\r', "\n");
    }
    text.split_inclusive('\n')
        .flat_map(|line| match line.strip_suffix('\n') {
            Some(line) => [line.trim_end_matches('\r'), "\n"],
            None => [line, ""],
        })
        .collect()
}
