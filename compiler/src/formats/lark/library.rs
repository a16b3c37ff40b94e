//! The terminals that `%import` finds: the languages of Lark's own, written as regexes.

macro_rules! unsigned_float {
    () => {
        r"([0-9]+\.[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?|[0-9]+[eE][+-]?[0-9]+"
    };
}

const COMMON: &[(&str, &str)] = &[
    ("DIGIT", "[0-9]"),
    ("HEXDIGIT", "[0-9A-Fa-f]"),
    ("INT", "[0-9]+"),
    ("SIGNED_INT", "[+-]?[0-9]+"),
    ("DECIMAL", r"[0-9]+\.[0-9]*|\.[0-9]+"),
    ("_EXP", "[eE][+-]?[0-9]+"),
    ("FLOAT", unsigned_float!()),
    ("SIGNED_FLOAT", concat!("[+-]?(", unsigned_float!(), ")")),
    ("NUMBER", concat!("[0-9]+|", unsigned_float!())),
    ("SIGNED_NUMBER", concat!("[+-]?([0-9]+|", unsigned_float!(), ")")),
    ("_STRING_INNER", ".*?"),
    ("_STRING_ESC_INNER", r"([^\\\n]|\\.)*?"),
    ("ESCAPED_STRING", r#""([^"\\\n]|\\.)*""#),
    ("LCASE_LETTER", "[a-z]"),
    ("UCASE_LETTER", "[A-Z]"),
    ("LETTER", "[A-Za-z]"),
    ("WORD", "[A-Za-z]+"),
    ("CNAME", "[A-Za-z_][0-9A-Za-z_]*"),
    ("WS_INLINE", r"[\t ]+"),
    ("WS", r"[\t\n\f\r ]+"),
    ("CR", r"\r"),
    ("LF", r"\n"),
    ("NEWLINE", r"(\r?\n)+"),
    ("SH_COMMENT", "#.*"),
    ("CPP_COMMENT", "//.*"),
    ("C_COMMENT", r"/\*([^*]|\*+[^*/])*\*+/"),
    ("SQL_COMMENT", "--.*"),
];

const UNICODE: &[(&str, &str)] = &[("WS_INLINE", r"[\t \xA0]+"), ("WS", r"[\t\n\f\r \xA0]+")];

/// The names and patterns in the module with this name.
pub(super) fn module(name: &str) -> Option<&'static [(&'static str, &'static str)]> {
    match name {
        "common" => Some(COMMON),
        "unicode" => Some(UNICODE),
        _ => None,
    }
}

pub(super) fn is_common(name: &str) -> bool {
    COMMON.iter().any(|&(known, _)| known == name)
}
