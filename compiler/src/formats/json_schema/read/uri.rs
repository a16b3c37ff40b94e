//! As much of RFC 3986 as `$id` and `$ref` need.

pub(super) fn split_fragment(reference: &str) -> (&str, &str) {
    reference.split_once('#').unwrap_or((reference, ""))
}

pub(super) fn has_scheme(address: &str) -> bool {
    address.split_once(':').is_some_and(|(scheme, _)| !scheme.contains(['/', '?']))
}

/// The absolute form of an address without a fragment.
pub(super) fn resolve(base: &str, address: &str) -> String {
    if address.is_empty() || has_scheme(address) {
        return if address.is_empty() { base } else { address }.to_owned();
    }
    let after_scheme = base.find(':').map_or(0, |colon| colon + 1);
    if address.starts_with("//") {
        return format!("{}{address}", &base[..after_scheme]);
    }
    let authority = base[after_scheme..].strip_prefix("//");
    let authority = authority.map_or(0, |rest| 2 + rest.find(['/', '?']).unwrap_or(rest.len()));
    let (origin, path) = base.split_at(after_scheme + authority);
    let path = path.split('?').next().unwrap_or(path);
    let folder = path.rsplit_once('/').filter(|_| !address.starts_with('/'));
    let mut steps =
        Vec::from_iter(folder.into_iter().flat_map(|(folder, _)| folder.split('/').skip(1)));
    for step in address.trim_start_matches('/').split('/') {
        match step {
            "." => {}
            ".." => drop(steps.pop()),
            _ => steps.push(step),
        }
    }
    format!("{origin}/{}", steps.join("/"))
}

/// Replaces each `%XX` by its byte.
pub(super) fn decode(text: &str) -> String {
    let mut parts = text.split('%');
    let mut bytes = Vec::from(parts.next().unwrap_or(""));
    for part in parts {
        let byte = part.get(..2).and_then(|digits| u8::from_str_radix(digits, 16).ok());
        bytes.push(byte.unwrap_or(b'%'));
        bytes.extend_from_slice(&part.as_bytes()[if byte.is_some() { 2 } else { 0 }..]);
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
