//! Schemas on a vocabulary so large that their artifacts share its groups and bases.

use cfgzip::{Artifact, CompileOptions, Limits, Source, Token, Vocabulary, compile};
use cfgzip_runtime::format::{TokenClasses, contains, members};
use fastrand::Rng;

pub const SCHEMAS: [&str; 12] = [
    r#"{"type": "object", "properties": {"ab": {"type": "null"}}, "required": ["ab"],
        "additionalProperties": {"type": "integer"}, "maxProperties": 2}"#,
    r#"{"type": "array", "items": {"enum": [1, [1], [20], {"c": [1]}]}, "uniqueItems": true}"#,
    r#"{"items": {"properties": {"a": {"type": "string"}, "ab": {"type": "string", "maxLength": 5},
        "c": {"type": "array", "items": {"type": "string"}}}}, "type": "array", "minItems": 4}"#,
    r#"{"properties": {"c": {"properties": {"a": {"type": "string"}}}, "ab": {"type": "string"}},
        "required": ["c", "ab"], "type": "object"}"#,
    r#"{"properties": {"ab": {"type": "string"}, "abc": {"type": "number"}}, "required": ["abc"]}"#,
    r#"{"type": "array", "items": {"type": "string", "minLength": 3, "maxLength": 9}}"#,
    r#"{"type": "array", "items": {"type": "string", "pattern": "^[a-e]+( [A-Z]\\d?)*$"}}"#,
    r#"{"type": "array", "items": {"enum": ["a", "ab", "b c", 1, 12]}, "uniqueItems": true}"#,
    r#"{"type": "array", "items": {"type": "string"}, "uniqueItems": true, "minItems": 3}"#,
    r#"{"type": "array", "items": {"type": "integer"}, "uniqueItems": true, "minItems": 9}"#,
    r#"{"type": "object", "additionalProperties": {"type": ["integer", "null"], "maximum": 120}}"#,
    r##"{"type": ["array", "string", "integer"], "items": {"$ref": "#"}, "maxLength": 4}"##,
];

/// Mostly words, as in a real vocabulary, and some tokens that cross JSON's punctuation.
pub fn tokens() -> Vec<Vec<u8>> {
    const SIGNS: [&str; 22] = [
        "\"", "\"", "\"", ":", ",", ",", "{", "}", "[", "]", " ", "\n", "\t", "\\", "\\u", "ab",
        "c", "1", "20", ".", "-", "null",
    ];
    let rng = &mut Rng::with_seed(5);
    let mut tokens = Vec::from_iter((0..=u8::MAX).map(|byte| vec![byte]));
    for _ in 0..8_000 {
        let start = ["", "", " ", "Z", "é"][rng.usize(..5)];
        let word = String::from_iter((0..rng.u8(2..9)).map(|_| rng.char('a'..='m')));
        tokens.push(format!("{start}{word}").into());
    }
    for _ in 0..800 {
        let signs = (0..rng.u8(2..5)).map(|_| SIGNS[rng.usize(..SIGNS.len())]);
        tokens.push(String::from_iter(signs).into());
    }
    // Whole items, which a matcher must doubt also from inside whitespace.
    tokens.extend(
        (0..10).flat_map(|digit| [format!(" {digit} "), format!(",\n{digit},")]).map(Vec::from),
    );
    rng.shuffle(&mut tokens);
    tokens
}

pub fn vocabulary(tokens: &[Vec<u8>]) -> Vocabulary {
    Vocabulary::from_tokens("words", tokens.iter().cloned().map(Token::Text).collect(), &[])
        .unwrap()
}

fn compiled(schema: &str, vocabulary: &Vocabulary) -> Artifact {
    compile(&Source::new("s.json", schema), vocabulary, &CompileOptions::default()).unwrap()
}

#[test]
fn masks_from_groups_are_those_of_reading_each_token() {
    let (tokens, rng) = (tokens(), &mut Rng::with_seed(6));
    let vocabulary = vocabulary(&tokens);
    for schema in SCHEMAS {
        let fresh = compiled(schema, &vocabulary);
        assert!(matches!(fresh.tables().token_classes(), TokenClasses::Grouped(_)), "{schema}");
        let loaded = Artifact::from_bytes(&fresh.to_bytes(false), &Limits::default()).unwrap();
        let by_bytes = compiled(schema, &Vocabulary::bytes());
        let [mut fresh, mut loaded, mut by_bytes] =
            [fresh, loaded, by_bytes].map(|it| it.matcher(&it.matcher_options()).unwrap());
        let (mut text, mut mask) = (Vec::<u8>::new(), vec![0; tokens.len().div_ceil(32)]);
        let mut mask_of_loaded = mask.clone();
        for _ in 0..100 {
            fresh.fill_bitmask(&mut mask).unwrap();
            loaded.fill_bitmask(&mut mask_of_loaded).unwrap();
            let place = format!("after {} under {schema}", text.escape_ascii());
            assert!(mask == mask_of_loaded, "{place}");
            for (token, id) in tokens.iter().zip(0..) {
                let fits = by_bytes.accept_bytes(token).unwrap();
                by_bytes.rollback(fits.into()).unwrap();
                let found = [contains(&mask, id), fresh.validate(&[id]) == Ok(1)];
                assert_eq!(found, [fits; 2], "{} {place}", token.escape_ascii());
            }
            let wants_sign = rng.u8(..3) > 0;
            let mut allowed = Vec::from_iter(members(&mask));
            rng.shuffle(&mut allowed);
            let has_sign = |id: &&u32| tokens[**id as usize].iter().any(u8::is_ascii_punctuation);
            let id = *allowed.iter().find(|id| has_sign(id) == wants_sign).unwrap_or(&allowed[0]);
            text.extend(&tokens[id as usize]);
            assert_eq!([fresh.accept(id), loaded.accept(id)], [Ok(true), Ok(true)], "{place}");
            assert_eq!(by_bytes.accept_bytes(&tokens[id as usize]), Ok(true));
            if fresh.is_complete() {
                [&mut fresh, &mut loaded, &mut by_bytes].into_iter().for_each(|it| it.reset());
                text.clear();
            }
        }
    }
}

#[test]
fn an_artifact_does_not_depend_on_what_was_compiled_before() {
    let tokens = tokens();
    let used = vocabulary(&tokens);
    for text in [r#"root ::= [a-z]+ "\"" [0-9]*"#].into_iter().chain(SCHEMAS) {
        let source = Source::new(if text.starts_with('{') { "s.json" } else { "g.gbnf" }, text);
        let file = |it| compile(&source, it, &CompileOptions::default()).unwrap().to_bytes(false);
        assert!(file(&used) == file(&vocabulary(&tokens)), "{text}");
    }
}
