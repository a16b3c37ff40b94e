//! The addresses in `$id` and `$ref`.

use std::path::{Component, Path};
use std::rc::Rc;

use iri_string::types::{UriAbsoluteStr, UriReferenceStr};
use percent_encoding::{
    AsciiSet, CONTROLS, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode,
};

/// What people write in an address, though RFC 3986 does not allow it.
const UNSAFE: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'\\')
    .add(b'^')
    .add(b'`')
    .add(b'{')
    .add(b'|')
    .add(b'}');
const IN_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');

pub(super) fn split_fragment(reference: &str) -> (&str, &str) {
    reference.split_once('#').unwrap_or((reference, ""))
}

pub(super) fn has_scheme(address: &str) -> bool {
    address.split_once(':').is_some_and(|(scheme, _)| !scheme.contains(['/', '?']))
}

/// The address of the file at a real path.
pub(super) fn of_file(path: &Path) -> Rc<str> {
    let names = path.components().filter(|part| matches!(part, Component::Normal(_)));
    let encoded = |name: Component<'_>| {
        format!("/{}", utf8_percent_encode(&name.as_os_str().to_string_lossy(), IN_NAME))
    };
    format!("file://{}", String::from_iter(names.map(encoded))).into()
}

/// The absolute and normal form of an address without a fragment. One that is no URI is kept as
/// it is, so it still equals itself.
pub(super) fn resolve(base: &Rc<str>, address: &str) -> Rc<str> {
    if address.is_empty() {
        return base.clone();
    }
    let encoded = utf8_percent_encode(address, UNSAFE).to_string();
    match (UriReferenceStr::new(&encoded), UriAbsoluteStr::new(base)) {
        (Ok(reference), Ok(base)) => reference.resolve_against(base).and_normalize().to_string(),
        _ => encoded,
    }
    .into()
}

/// The path that leads from the folder of `from` to `to`, if they are on one server.
pub(super) fn path_between(from: &str, to: &str) -> Option<String> {
    let (from, to) = (UriAbsoluteStr::new(from).ok()?, UriAbsoluteStr::new(to).ok()?);
    if (from.scheme_str(), from.authority_str()) != (to.scheme_str(), to.authority_str()) {
        return None;
    }
    let [mut folders, steps] =
        [from, to].map(|it| Vec::from_iter(it.path_str().split('/').map(decode)));
    folders.pop();
    let shared = folders.iter().zip(&steps).take_while(|(a, b)| a == b).count();
    Some("../".repeat(folders.len() - shared) + &steps[shared..].join("/"))
}

/// Replaces each `%XX` by its byte.
pub(super) fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
