//! Turning a file, however an editor saved it, into clean text.

/// Text that could not be decoded.
pub(super) struct Undecodable {
    /// The text before the fault.
    pub before: String,
    pub message: String,
}

/// Decodes UTF-8, or UTF-16 in either byte order, with or without a byte order mark.
pub(super) fn decode(bytes: &[u8]) -> Result<String, Undecodable> {
    match bytes {
        [0xFF, 0xFE, 0, 0, ..] | [0, 0, 0xFE, 0xFF, ..] => {
            Err(Undecodable { before: String::new(), message: "the file is in UTF-32".into() })
        }
        [0xFF, 0xFE, ..] => utf16(bytes, u16::from_le_bytes),
        [0xFE, 0xFF, ..] => utf16(bytes, u16::from_be_bytes),
        _ if has_zero_halves(bytes, 1) => utf16(bytes, u16::from_le_bytes),
        _ if has_zero_halves(bytes, 0) => utf16(bytes, u16::from_be_bytes),
        _ => utf8(bytes),
    }
}

/// Whether a good part of the byte pairs have a zero at `side`, as ASCII has in UTF-16.
fn has_zero_halves(bytes: &[u8], side: usize) -> bool {
    let (pairs, odd) = bytes.as_chunks::<2>();
    let ascii = pairs.iter().filter(|pair| pair[side] == 0 && pair[1 - side] != 0).count();
    odd.is_empty() && ascii * 4 > pairs.len()
}

fn utf8(bytes: &[u8]) -> Result<String, Undecodable> {
    let Some(chunk) = bytes.utf8_chunks().next() else { return Ok(String::new()) };
    match chunk.invalid() {
        [] => Ok(chunk.valid().to_owned()),
        [byte, ..] => Err(Undecodable {
            before: chunk.valid().to_owned(),
            message: format!("the byte 0x{byte:02X} is not valid UTF-8"),
        }),
    }
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, Undecodable> {
    let (pairs, odd) = bytes.as_chunks();
    let broken = |before| Undecodable { before, message: "the UTF-16 has half a character".into() };
    let mut text = String::with_capacity(pairs.len());
    for character in char::decode_utf16(pairs.iter().map(|&pair| unit(pair))) {
        let Ok(character) = character else { return Err(broken(text)) };
        text.push(character);
    }
    if odd.is_empty() { Ok(text) } else { Err(broken(text)) }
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
