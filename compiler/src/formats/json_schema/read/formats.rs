//! The string formats, as regular languages.
//!
//! Validators disagree at the edges of most formats. So each has two patterns: what all of them
//! accept, which is generated, and what any of them may, which a negation avoids.

use std::sync::Arc;

use once_cell::race::OnceBox;

use crate::formats::json_schema::algebra::StringShape;
use crate::regular::Language;

const ANYTHING: &str = "[^]*";
const WITH_AT: &str = "[^]*@[^]*";
const WITH_SCHEME: &str = "[A-Za-z][A-Za-z0-9+.-]*:[^]*";

/// A name, the sure pattern and the wide one. The first of a name is used where no length is
/// counted; a second leaves out parts that would cost many states for each character counted.
type Format = (&'static str, fn() -> String, &'static str);

const FORMATS: [Format; 23] = [
    ("date", date, r"\d{4}-\d\d-\d\d"),
    ("time", time, r"\d\d:\d\d:\d\d[^]*"),
    ("date-time", || format!("{}[Tt]{}", date(), time()), r"\d{4}-\d\d-\d\d[Tt ][^]+"),
    ("duration", duration, "[+-]?P[^]*"),
    ("email", email, WITH_AT),
    ("idn-email", email, WITH_AT),
    ("hostname", hostname, r"[\w.-]+"),
    ("idn-hostname", hostname, r"[\w.\x80-\u{10ffff}-]+"),
    ("ipv4", ipv4, r"\d+(\.\d+){3}"),
    ("ipv6", ipv6, r"[\dA-Fa-f.]*:[\dA-Fa-f.:]*"),
    ("uri", || uri("", Some(ipv6()), false), WITH_SCHEME),
    ("uri", || uri("", None, false), WITH_SCHEME),
    ("uri-reference", || uri("", Some(ipv6()), true), ANYTHING),
    ("uri-reference", || uri("", None, true), ANYTHING),
    ("iri", || uri(INTERNATIONAL, Some(ipv6()), false), WITH_SCHEME),
    ("iri", || uri(INTERNATIONAL, None, false), WITH_SCHEME),
    ("iri-reference", || uri(INTERNATIONAL, Some(ipv6()), true), ANYTHING),
    ("iri-reference", || uri(INTERNATIONAL, None, true), ANYTHING),
    ("uri-template", uri_template, ANYTHING),
    ("uuid", || r"[\dA-Fa-f]{8}(-[\dA-Fa-f]{4}){3}-[\dA-Fa-f]{12}".into(), r"[\dA-Fa-f-]{32,}"),
    ("json-pointer", || POINTER.into(), POINTER),
    ("relative-json-pointer", || format!(r"(0|[1-9]\d*)(#|{POINTER})"), r"\d[^]*"),
    ("regex", regex, ANYTHING),
];

const POINTER: &str = "(/([^~/]|~[01])*)*";
/// The part of RFC 3987's `ucschar` that is in the first three planes.
const INTERNATIONAL: &str =
    r"\xa0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef\u{10000}-\u{1fffd}\u{20000}-\u{2fffd}";

/// `None` for an unknown format. `is_bounded` says that a length will be counted too.
pub(super) fn shape(name: &str, is_bounded: bool) -> Option<StringShape> {
    static BUILT: [OnceBox<[Arc<Language>; 2]>; FORMATS.len()] =
        [const { OnceBox::new() }; FORMATS.len()];
    let mut named = (0..FORMATS.len()).filter(|&index| FORMATS[index].0 == name);
    let index = if is_bounded { named.next_back() } else { named.next() }?;
    let (_, sure, wide) = FORMATS[index];
    Some(disputed(BUILT[index].get_or_init(|| Box::new([&sure(), wide].map(language)))))
}

/// RFC 4648, on one line.
pub(super) fn base64() -> StringShape {
    static BUILT: OnceBox<[Arc<Language>; 2]> = OnceBox::new();
    let sure = r"([A-Za-z\d+/]{4})*([A-Za-z\d+/]{2}==|[A-Za-z\d+/]{3}=)?";
    disputed(BUILT.get_or_init(|| Box::new([sure, ANYTHING].map(language))))
}

fn disputed([sure, wide]: &[Arc<Language>; 2]) -> StringShape {
    StringShape { language: sure.clone(), disputed: Some(wide.clone()), ..StringShape::default() }
}

fn language(pattern: &str) -> Arc<Language> {
    Arc::new(Language::fixed(pattern))
}

/// RFC 3339, from the year 1.
fn date() -> String {
    let fourth = "(0[48]|[2468][048]|[13579][26])";
    let day = r"(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31";
    format!(r"(?!0000)(\d{{4}}-({day})|(\d\d{fourth}|{fourth}00)-02-29)")
}

/// RFC 3339, without leap seconds.
fn time() -> String {
    let clock = r"([01]\d|2[0-3]):[0-5]\d";
    format!(r"{clock}:[0-5]\d(\.\d+)?([Zz]|[+-]{clock})")
}

/// RFC 3339, appendix A.
fn duration() -> String {
    let time = r"T(\d+H(\d+M(\d+S)?)?|\d+M(\d+S)?|\d+S)";
    format!(r"P((\d+Y(\d+M(\d+D)?)?|\d+M(\d+D)?|\d+D)({time})?|{time}|\d+W)")
}

/// RFC 5321, with a dot-string before the `@` and a domain name after it.
fn email() -> String {
    let (atom, label) = (r"[\w!#$%&'*+/=?^`{|}~-]+", r"[A-Za-z\d]+(-+[A-Za-z\d]+)*");
    format!(r"{atom}(\.{atom})*@{label}(\.{label})*")
}

/// RFC 1123. Short later labels keep the whole within 253 characters without counting them, and
/// a label with `--` in third place would have to be valid Punycode.
fn hostname() -> String {
    let label =
        |inner: u8| format!(r"(?![^.][^.]--)[A-Za-z\d]([A-Za-z\d-]{{0,{inner}}}[A-Za-z\d])?");
    format!(r"{}(\.{}){{0,6}}", label(61), label(28))
}

fn ipv4() -> String {
    let byte = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)";
    format!(r"{byte}(\.{byte}){{3}}")
}

/// RFC 3986: eight groups, or at most seven around `::`. The last two may be an IPv4 address.
fn ipv6() -> String {
    let (group, ipv4) = (r"[\dA-Fa-f]{1,4}", ipv4());
    let mut forms = vec![format!("({group}:){{6}}({group}:{group}|{ipv4})")];
    for before in 0..=7 {
        let mut after = vec![String::new()];
        after.extend((before <= 6).then(|| format!("({group}:){{0,{}}}{group}", 6 - before)));
        after.extend((before <= 5).then(|| format!("({group}:){{0,{}}}{ipv4}", 5 - before)));
        forms.push(format!("{}::({})", vec![group; before].join(":"), after.join("|")));
    }
    forms.join("|")
}

/// RFC 3986, with `extra` as further unreserved characters.
fn uri(extra: &str, ip_literal: Option<String>, may_be_relative: bool) -> String {
    let one_of = |more: &str| format!(r"([\w.~!$&'()*+,;={more}{extra}-]|%[\dA-Fa-f]{{2}})");
    let (name, user, first, step) = (one_of(""), one_of(":"), one_of("@"), one_of(":@"));
    let literal = ip_literal.map_or(String::new(), |address| format!(r"|\[({address})\]"));
    let steps = format!("(/{step}*)*");
    let rooted = format!(r"//({user}*@)?({name}*{literal})(:\d*)?{steps}|/({step}+{steps})?");
    let absolute = format!(r"[A-Za-z][A-Za-z\d+.-]*:({rooted}|{step}+{steps})?");
    let relative =
        if may_be_relative { format!("|({rooted}|{first}+{steps})?") } else { "".into() };
    format!(r"({absolute}{relative})(\?{tail}*)?(#{tail}*)?", tail = one_of(":@/?"))
}

/// RFC 6570, in ASCII.
fn uri_template() -> String {
    let variable = r"[A-Za-z\d]\w*(\.\w+)*(:[1-9]\d{0,2}|\*)?";
    format!(
        r"([\w!#$&()*+,./:;=?@\[\]~-]|%[\dA-Fa-f]{{2}}|\{{[+#./;?&]?{variable}(,{variable})*\}})*"
    )
}

/// The plain part of ECMA-262 that other engines share, with groups two deep.
fn regex() -> String {
    let escape = r"\\[dDwWsSnrt^$\\.*+?()\[\]{}|/]";
    let member = format!(r"[\w !#$%'()*+,./:;<=>?@{{}}]|a-[b-z]|A-[B-Z]|0-[1-9]|1-9|{escape}|\\-");
    let atom = format!(r##"[\w !"#%&',./:;<=>@`~-]|{escape}|\[\^?({member})+-?\]"##);
    let count = r"([*+?]|\{\d{1,3},?\}|\{[01],[1-9]\d{0,2}\}|\{\d,[1-9]\d\})\??";
    let level = |group: String| format!(r"(({atom}{group})({count})?|[|^$]|\\b)*");
    let group = |inner: String| format!(r"|\((\?:)?{inner}\)");
    level(group(level(group(level(String::new())))))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::limits::Budget;

    #[test]
    fn what_is_generated_is_also_kept_out_of_a_negation() {
        for (name, ..) in FORMATS {
            for is_bounded in [false, true] {
                let StringShape { language, disputed, .. } = shape(name, is_bounded).unwrap();
                let missed = language.difference(&disputed.unwrap(), &Budget::default()).unwrap();
                assert!(!language.is_empty() && missed.is_empty(), "{name}");
            }
        }
    }
}
