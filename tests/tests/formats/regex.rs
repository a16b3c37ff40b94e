use cfgzip::ErrorKind::{EmptyLanguage, Syntax, Unsupported};
use cfgzip::Format::Regex;
use cfgzip::{Dialect, Recognizer, Source};

use crate::{Case, assert_errors, assert_judges, assert_languages, options, warnings};

#[test]
fn the_whole_text_must_match() {
    assert_languages(
        Regex,
        &[
            ("ab|cd", &["ab", "cd"], &["", "abcd", "xab", "ab\n"]),
            (r"^a$|(^b|c)d\z", &["a", "bd", "cd"], &["^a$", "b"]),
            ("", &[""], &["a"]),
            ("a+?b??", &["a", "aaab"], &["b"]),
            (r"(?i)\p{Greek}+é", &["λΩÉ"], &["aé"]),
            (r"(?=.*\d)(?!.*  )[\w ]{3,5}\b", &["a 1", "12345"], &["abc", "1  a", "a1 "]),
        ],
    );
}

#[test]
fn a_pattern_in_memory_keeps_its_carriage_returns() {
    let cases: &[crate::Case<'_>] = &[
        ("[^\r\n]+", &["a"], &["\r", "\n"]),
        ("a\r\nb\r\r\n", &["a\r\nb\r"], &["a\nb\r", "a\r\nb"]),
        ("(?x) a # one\r\n b\r\n", &["ab"], &["a\rb"]),
    ];
    assert_languages(Regex, cases);
}

#[test]
fn one_line_break_at_the_end_is_not_part_of_the_pattern() {
    let cases: &[crate::Case<'_>] =
        &[("a\n", &["a"], &["a\n"]), ("a\r\n", &["a"], &["a\r"]), ("a\n\n", &["a\n"], &["a"])];
    assert_languages(Regex, cases);
    assert_eq!(warnings(Regex, "a\n\n"), ["regex-line-break"]);
    assert_eq!(warnings(Regex, "(?P<prefix>a)\nb"), ["regex-line-break"]);
    assert!(warnings(Regex, "(?x) a\n b\n").is_empty());
}

#[test]
fn a_pattern_that_looks_like_another_format_compiles_with_a_warning() {
    for (pattern, text) in [
        (r#"{"type": "(cat|dog)"}"#, r#"{"type": "cat"}"#),
        ("```json\n[0-9]+\n```", "```json\n1\n```"),
        ("root ::= \"a\"", "root ::= \"a\""),
    ] {
        assert_languages(Regex, &[(pattern, &[text], &[""])]);
        assert_eq!(warnings(Regex, pattern), ["mistaken-format"]);
    }
}

#[test]
fn large_counts_stay_exact() {
    let [short, least, most, long] = [69_999, 70_000, 100_000, 100_001].map(|n| "x".repeat(n));
    assert_languages(Regex, &[("^[x-z]{70000,100000}$", &[&least, &most], &[&short, &long])]);
}

#[test]
fn errors_name_their_cause() {
    assert_errors(
        Regex,
        &[
            (r"é(a|b)\1", Unsupported, r"\1", "backreference"),
            ("(?x) a\n  (b", Syntax, "(", "g:2:3"),
            ("a^b", EmptyLanguage, "a^b", ""),
            ("/^a$/i", Syntax, "/^a$/i", "without the slashes"),
            (r#"{"type": "("}"#, Syntax, r#"{"type": "("}"#, "format=json-schema"),
            ("root ::= \"(\"", Syntax, "root ::= \"(\"", "format=gbnf"),
        ],
    );
}

#[test]
fn the_dot_matches_a_line_break_as_xgrammar_reads_it() {
    let mut options = options(Regex);
    options.grammar.dialect = Dialect::Xgrammar;
    let case: Case<'_> = (r"a.(?-s).\e", &["a\nb\x1B"], &["ab\n\x1B"]);
    assert_judges(&Recognizer::new(&Source::new("g", case.0), &options).unwrap(), case);
}
