//! The strings that are generated for each format, as ECMA-262 patterns.

const GROUP: &str = r"[\dA-Fa-f]{1,4}";
const OCTET: &str = r"(25[0-5]|2[0-4]\d|1\d\d|[1-9]?\d)";
/// Up to 65535.
const PORT: &str = r"(\d{0,4}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|655[0-2]\d|6553[0-5])";
pub(super) const POINTER: &str = "(/([^~/]|~[01])*)*";
/// The part of RFC 3987's `ucschar` that is in the first three planes.
pub(super) const INTERNATIONAL: &str =
    r"\xa0-\ud7ff\uf900-\ufdcf\ufdf0-\uffef\u{10000}-\u{1fffd}\u{20000}-\u{2fffd}";

/// RFC 3339, from the year 1.
pub(super) fn date() -> String {
    let fourth = "(0[48]|[2468][048]|[13579][26])";
    let day = r"(0[1-9]|1[0-2])-(0[1-9]|1\d|2[0-8])|(0[13-9]|1[0-2])-(29|30)|(0[13578]|1[02])-31";
    format!(r"(?!0000)(\d{{4}}-({day})|(\d\d{fourth}|{fourth}00)-02-29)")
}

/// RFC 3339, without leap seconds.
pub(super) fn time() -> String {
    let clock = r"([01]\d|2[0-3]):[0-5]\d";
    format!(r"{clock}:[0-5]\d(\.\d+)?([Zz]|[+-]{clock})")
}

/// RFC 3339, appendix A, with amounts that add up to less than Python's billion days.
pub(super) fn duration() -> String {
    let [years, months, days, weeks, hours, minutes, seconds] =
        [(6, 'Y'), (7, 'M'), (7, 'D'), (7, 'W'), (5, 'H'), (7, 'M'), (9, 'S')]
            .map(|(digits, unit)| format!(r"\d{{1,{digits}}}{unit}"));
    let from = |a, b, c| format!("({a}({b}({c})?)?|{b}({c})?|{c})");
    let (date, time) = (from(years, months, days), from(hours, minutes, seconds));
    format!("P({date}(T{time})?|T{time}|{weeks})")
}

/// RFC 5321, with a dot-string before the `@`. After it is a name of several labels, which ends
/// in a letter as every top-level domain does.
pub(super) fn email() -> String {
    let atom = r"[\w!#$%&'*+/=?^`{|}~-]+";
    // A label with `--` in third place might have to be valid Punycode.
    let label = r"(?![^.][^.]--)[A-Za-z\d]([A-Za-z\d-]{0,61}[A-Za-z\d])?";
    format!(r"{atom}(\.{atom})*@{label}(\.{label})+(?<=[A-Za-z])")
}

pub(super) fn name_email() -> String {
    format!(r"\w+( \w+)* <{email}>|{email}", email = email())
}

/// RFC 9562.
pub(super) fn uuid(version: u8) -> String {
    let hex = r"[\dA-Fa-f]";
    format!("{hex}{{8}}-{hex}{{4}}-{version}{hex}{{3}}-[89ABab]{hex}{{3}}-{hex}{{12}}")
}

/// RFC 4648, padded and on one line. `last_two` are the digits after the letters and numerals.
pub(super) fn base64(last_two: &str) -> String {
    let digit = format!(r"[A-Za-z\d{last_two}]");
    format!("({digit}{{4}})*({digit}{{2}}==|{digit}{{3}}=)?")
}

pub(super) fn ipv4() -> String {
    format!(r"{OCTET}(\.{OCTET}){{3}}")
}

/// RFC 3986: eight groups, or at most seven around `::`. The last two may be an IPv4 address.
pub(super) fn ipv6() -> String {
    let (group, ipv4) = (GROUP, ipv4());
    let mut forms = vec![format!("({group}:){{6}}({group}:{group}|{ipv4})")];
    for before in 0..=7 {
        let mut after = vec![String::new()];
        after.extend((before <= 6).then(|| format!("({group}:){{0,{}}}{group}", 6 - before)));
        after.extend((before <= 5).then(|| format!("({group}:){{0,{}}}{ipv4}", 5 - before)));
        forms.push(format!("{}::({})", vec![group; before].join(":"), after.join("|")));
    }
    forms.join("|")
}

fn numbers(numbers: impl Iterator<Item = usize>) -> String {
    format!("({})", Vec::from_iter(numbers.map(|number| number.to_string())).join("|"))
}

/// An address and the length of its prefix, which is repeated as `count` says.
pub(super) fn ipv4_prefixed(count: &str) -> String {
    format!("{}(/{}){count}", ipv4(), numbers(0..=32))
}

pub(super) fn ipv6_prefixed(count: &str) -> String {
    format!("({})(/{}){count}", ipv6(), numbers(0..=128))
}

/// An address whose bits after the prefix are zero.
pub(super) fn ipv4_network() -> String {
    let with_prefix = |prefix: usize| {
        let octets = [0, 8, 16, 24].map(|start| match prefix.saturating_sub(start) {
            8.. => OCTET.into(),
            bits => numbers((0..256).step_by(256 >> bits)),
        });
        format!("|{}/{prefix}", octets.join(r"\."))
    };
    ipv4() + &String::from_iter((0..=32).map(with_prefix))
}

/// The same, where those bits are written as `::`.
pub(super) fn ipv6_network() -> String {
    let mut forms = vec![format!("({})(/128)?|::/{}", ipv6(), numbers(0..=128))];
    for before in 0..7 {
        let (start, end) = (format!("({GROUP}:){{{before}}}"), 16 * (before + 1));
        forms.push(format!("{start}{GROUP}::/{}", numbers(end..=128)));
        for zeros in 1..16 {
            let digit = [r"[\dA-Fa-f]", "[02468ACEace]", "[048Cc]", "[08]"][zeros % 4];
            let last = format!(r"[\dA-Fa-f]{{0,{}}}{digit}0{{{}}}", 3 - zeros / 4, zeros / 4);
            forms.push(format!("{start}{last}::/{}", end - zeros));
        }
    }
    forms.join("|")
}

/// The address of a database with several servers.
pub(super) fn multi_host_uri() -> String {
    let (word, host) = (r"([\w.~-]|%[\dA-Fa-f]{2})+", format!(r"[\w.-]+(:(?=\d){PORT})?"));
    let rest = format!(r"(/({word})?(\?{word}={word}(&{word}={word})*)?)?");
    format!(r"[a-z][a-z\d+.-]*://({word}(:{word})?@)?{host}(,{host})*{rest}")
}

/// RFC 3986, with `extra` as further unreserved characters. As browsers and pydantic demand, a user
/// or a port needs a host.
pub(super) fn uri(extra: &str, may_be_relative: bool) -> String {
    let one_of = |more: &str| format!(r"([\w.~!$&'()*+,;={more}{extra}-]|%[\dA-Fa-f]{{2}})");
    let (name, user, first, step) = (one_of(""), one_of(":"), one_of("@"), one_of(":@"));
    let literal = format!(r"|\[({})\]", ipv6());
    let steps = format!("(/{step}*)*");
    let server = format!("({user}*@)?({name}+{literal})(:{PORT})?");
    let rooted = format!("//({server})?{steps}|/({step}+{steps})?");
    let absolute = format!(r"[A-Za-z][A-Za-z\d+.-]*:({rooted}|{step}+{steps})?");
    let relative =
        if may_be_relative { format!("|({rooted}|{first}+{steps})?") } else { "".into() };
    format!(r"({absolute}{relative})(\?{tail}*)?(#{tail}*)?", tail = one_of(":@/?"))
}

/// RFC 6570, in ASCII.
pub(super) fn uri_template() -> String {
    let variable = r"[A-Za-z\d]\w*(\.\w+)*(:[1-9]\d{0,2}|\*)?";
    format!(
        r"([\w!#$&()*+,./:;=?@\[\]~-]|%[\dA-Fa-f]{{2}}|\{{[+#./;?&]?{variable}(,{variable})*\}})*"
    )
}

/// The plain part of ECMA-262 that other engines share, with groups two deep.
pub(super) fn regex() -> String {
    let escape = r"\\[dDwWsSnrt^$\\.*+?()\[\]{}|/]";
    let member = format!(r"[\w !#$%'()*+,./:;<=>?@{{}}]|a-[b-z]|A-[B-Z]|0-[1-9]|1-9|{escape}|\\-");
    let atom = format!(r##"[\w !"#%&',./:;<=>@`~-]|{escape}|\[\^?({member})+-?\]"##);
    let count = r"([*+?]|\{\d{1,3},?\}|\{[01],[1-9]\d{0,2}\}|\{\d,[1-9]\d\})\??";
    let level = |group: String| format!(r"(({atom}{group})({count})?|[|^$]|\\b)*");
    let group = |inner: String| format!(r"|\((\?:)?{inner}\)");
    level(group(level(group(level(String::new())))))
}
