//! The terminals that `%import` finds: the languages of Lark's own, written as regexes.

macro_rules! unsigned_float {
    () => {
        r"([0-9]+\.[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|[0-9]+[eE][+-]?[0-9]+"
    };
}

/// A name, the length of Lark's own pattern, which breaks ties, and ours.
type Entry = (&'static str, u64, &'static str);

const COMMON: &[Entry] = &[
    ("DIGIT", 5, "[0-9]"),
    ("HEXDIGIT", 21, "[0-9A-Fa-f]"),
    ("INT", 10, "[0-9]+"),
    ("SIGNED_INT", 24, "[+-]?[0-9]+"),
    ("DECIMAL", 44, r"[0-9]+\.[0-9]*|\.[0-9]+"),
    ("_EXP", 31, "[eE][+-]?[0-9]+"),
    ("FLOAT", 126, unsigned_float!()),
    ("SIGNED_FLOAT", 140, concat!("[+-]?(", unsigned_float!(), ")")),
    ("NUMBER", 141, concat!("[0-9]+|", unsigned_float!())),
    ("SIGNED_NUMBER", 155, concat!("[+-]?([0-9]+|", unsigned_float!(), ")")),
    ("_STRING_INNER", 3, ".*?"),
    ("_STRING_ESC_INNER", 18, r"([^\\\n]|\\.)*?"),
    ("ESCAPED_STRING", 20, r#""([^"\\\n]|\\.)*""#),
    ("LCASE_LETTER", 5, "[a-z]"),
    ("UCASE_LETTER", 5, "[A-Z]"),
    ("LETTER", 15, "[A-Za-z]"),
    ("WORD", 20, "[A-Za-z]+"),
    ("CNAME", 53, "[A-Za-z_][0-9A-Za-z_]*"),
    ("WS_INLINE", 13, r"[\t ]+"),
    ("WS", 12, r"[\t\n\f\r ]+"),
    ("CR", 1, r"\r"),
    ("LF", 1, r"\n"),
    ("NEWLINE", 12, r"(\r?\n)+"),
    ("SH_COMMENT", 6, "#.*"),
    ("CPP_COMMENT", 9, "//.*"),
    ("C_COMMENT", 13, r"/\*([^*]|\*+[^*/])*\*+/"),
    ("SQL_COMMENT", 7, "--.*"),
];

const UNICODE: &[Entry] = &[("WS_INLINE", 10, r"[\t \xA0]+"), ("WS", 13, r"[\t\n\f\r \xA0]+")];

/// The terminals in the module with this name.
pub(super) fn module(name: &str) -> Option<&'static [Entry]> {
    match name {
        "common" => Some(COMMON),
        "unicode" => Some(UNICODE),
        _ => None,
    }
}

pub(super) fn is_common(name: &str) -> bool {
    COMMON.iter().any(|&(known, ..)| known == name)
}
