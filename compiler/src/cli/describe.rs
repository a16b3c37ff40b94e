//! Bytes and verdicts in words.

use crate::show::quoted;

/// Sorted, inclusive `ranges` of bytes: one byte in quotes, more as a class.
pub(super) fn byte_class(ranges: &[(u8, u8)]) -> String {
    if let &[(first, last)] = ranges
        && first == last
    {
        return quoted(&[first]);
    }
    let member = |byte: u8| match byte {
        b'\\' | b']' | b'-' | b'^' => format!("\\{}", char::from(byte)),
        b'\n' | b'\r' | b'\t' => byte.escape_ascii().to_string(),
        b' '..=b'~' => char::from(byte).to_string(),
        _ => format!("\\x{byte:02X}"),
    };
    let range = |&(first, last): &(u8, u8)| match last - first {
        0 => member(first),
        1 => member(first) + &member(last),
        _ => format!("{}-{}", member(first), member(last)),
    };
    format!("[{}]", ranges.iter().map(range).collect::<String>())
}

/// What was expected at `offset` of `text`, and what is there.
pub(super) fn rejection(text: &[u8], offset: usize, expected: &[u8], could_end: bool) -> String {
    let runs = expected.chunk_by(|&byte, &next| byte.checked_add(1) == Some(next));
    let mut choices = Vec::new();
    if expected.len() <= 6 {
        choices.extend(expected.iter().map(|&byte| quoted(&[byte])));
    } else {
        let ranges: Vec<_> = runs.map(|run| (run[0], run[run.len() - 1])).collect();
        choices.push(format!("one of {}", byte_class(&ranges)));
    }
    choices.extend(could_end.then(|| "the end".to_owned()));
    let last = choices.pop().unwrap_or_else(|| "a token".to_owned());
    let choices =
        if choices.is_empty() { last } else { format!("{} or {last}", choices.join(", ")) };

    let rest = &text[offset..];
    let first = rest[..rest.len().min(4)].utf8_chunks().next();
    let found = first.map_or("the end".to_owned(), |chunk| {
        quoted(&rest[..chunk.valid().chars().next().map_or(1, char::len_utf8)])
    });
    format!("expected {choices}, found {found}")
}

/// The likely cause of a rejection that editors bring about.
pub(super) fn rejection_help(text: &[u8], offset: usize, could_end: bool) -> Option<String> {
    let help = match &text[offset..] {
        b"\n" | b"\r\n" if could_end => "the text would be accepted without its last line break",
        [b'\r', b'\n', ..] => "the text has Windows line ends, and its bytes are taken as they are",
        [0xEF, 0xBB, 0xBF, ..] | [0xFF, 0xFE, ..] if offset == 0 => {
            "the text starts with a byte order mark, and its bytes are taken as they are"
        }
        _ => return None,
    };
    Some(help.into())
}

pub(super) const UNDECIDED: &str =
    "the grammar asks for tokens here, so text alone cannot be judged";
pub(super) const UNDECIDED_HELP: &str = "compile it, and replay token ids with `cfgzip trace`";

pub(super) fn token(id: u32, spelling: Option<&[u8]>) -> String {
    spelling.map_or_else(|| id.to_string(), |spelling| format!("{id} {}", quoted(spelling)))
}

pub(super) fn hex(bytes: &[u8]) -> String {
    bytes.iter().map(|byte| format!("{byte:02x}")).collect()
}
