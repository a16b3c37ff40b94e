//! Bytes as people should see them.

use std::fmt::Write;

/// Whether a terminal would act on `character`, or reorder the text around it.
pub(crate) fn is_control(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}'..='\u{202E}' | '\u{2066}'..='\u{2069}')
}

/// `bytes` in double quotes, with `\xHH` for those that are not UTF-8.
pub(crate) fn quoted(bytes: &[u8]) -> String {
    let mut text = String::from('"');
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            if is_control(character) || matches!(character, '"' | '\\') {
                text.extend(character.escape_default());
            } else {
                text.push(character);
            }
        }
        chunk.invalid().iter().for_each(|byte| _ = write!(text, "\\x{byte:02X}"));
    }
    text + "\""
}

/// The byte in `lo..=hi` that reads best in an example; none if the range has only letters.
pub(crate) fn plainest_byte(lo: u32, hi: u32) -> Option<u8> {
    let (lo, hi) = (u8::try_from(lo).ok()?, u8::try_from(hi).unwrap_or(u8::MAX));
    let firsts = [lo, b'a', b'0', b'A', b'!', b' ', b'\n'];
    firsts.into_iter().filter(|byte| (lo..=hi).contains(byte)).min_by_key(|&byte| oddness(byte))
}

/// Orders bytes from the easiest to read to the hardest.
pub(crate) fn oddness(byte: u8) -> u8 {
    match byte {
        b'a'..=b'z' => 0,
        b'0'..=b'9' => 1,
        b'A'..=b'Z' => 2,
        b'!'..=b'~' => 3,
        b' ' => 4,
        b'\n' => 5,
        _ => 6,
    }
}
