//! Texts so long that a matcher's caches fill up, forget and grow. The oracle is a new matcher,
//! which reads the whole text's bytes and is asked about each token.

use cfgzip::{Artifact, CompileOptions, Source, compile};
use cfgzip_runtime::format::members;
use cfgzip_runtime::{LoadOptions, MatcherOptions, OwnedTables};
use fastrand::Rng;

use crate::groups::{SCHEMAS, tokens, vocabulary};

const STEPS: usize = 1_500;
/// Many different large masks, over a stack that keeps growing.
const WORDS: &str = r#"
root ::= (word [,:] | "[" root "]" | "{" root)*
word ::= [a-c]+ | " " [d-h]+ | "Z" [a-k]+ "1" [c-m]* | "é" [a-m]{2,6} | [e-m] [a-g]* "." [a-e]*
"#;

fn load(artifact: &Artifact, base_bytes: usize) -> OwnedTables {
    let mut options = LoadOptions::default();
    options.base_bytes = base_bytes;
    OwnedTables::load(artifact.to_bytes(false), &options).unwrap()
}

/// Near a budget's end one mask makes many records. A loaded artifact's matcher has its large caches
/// from the start.
#[test]
fn caches_can_grow_in_the_middle_of_a_mask() {
    let (tokens, rng) = (tokens(), &mut Rng::with_seed(8));
    let vocabulary = vocabulary(&tokens);
    for schema in SCHEMAS {
        let source = Source::new("s.json", schema);
        let artifact = compile(&source, &vocabulary, &CompileOptions::default()).unwrap();
        let (loaded, mut options) = (load(&artifact, 0), MatcherOptions::default());
        options.max_tokens =
            Some(3 + loaded.matcher(&options).unwrap().tokens_to_finish().unwrap());
        let mut matchers =
            [artifact.owned_tables(), &loaded].map(|it| it.matcher(&options).unwrap());
        let mut row = vec![0; tokens.len().div_ceil(32)];
        for _ in 0..STEPS / 3 {
            let [found, expected] = matchers.each_mut().map(|matcher| {
                matcher.fill_bitmask(&mut row).map(|()| Vec::from_iter(members(&row)))
            });
            assert!(found == expected, "{schema}");
            match rng.choice(expected.unwrap_or_default()) {
                Some(token) => {
                    matchers.iter_mut().for_each(|it| assert_eq!(it.accept(token), Ok(true)))
                }
                None => matchers.iter_mut().for_each(|it| it.reset()),
            }
        }
    }
}

#[test]
fn a_long_text_has_the_masks_of_a_new_matcher() {
    let (tokens, rng) = (tokens(), &mut Rng::with_seed(7));
    let vocabulary = vocabulary(&tokens);
    let schemas = SCHEMAS.map(|schema| Source::new("s.json", schema));
    for source in [Source::new("g.gbnf", WORDS)].iter().chain(&schemas) {
        let artifact = compile(source, &vocabulary, &CompileOptions::default()).unwrap();
        // Without bases, a large mask has more flips than a patch holds. With few bytes, only some
        // sets are listed.
        let [loaded, few, more] = [0, 6_000, 12_000].map(|bytes| load(&artifact, bytes));
        let options = MatcherOptions::default();
        let all = [artifact.owned_tables(), &loaded, &few, &more];
        let mut matchers = all.map(|it| it.matcher(&options).unwrap());
        let (mut text, mut row) = (Vec::<u32>::new(), vec![0; tokens.len().div_ceil(32)]);
        for _ in 0..STEPS {
            let bytes = Vec::from_iter(text.iter().flat_map(|&id| &tokens[id as usize]).copied());
            let place = format!("after {} under {}", bytes.escape_ascii(), source.text());
            let mut new = loaded.matcher(&options).unwrap();
            assert_eq!(new.accept_bytes(&bytes), Ok(true), "{place}");
            let mask =
                new.mask().map(|mask| (0..tokens.len() as u32).filter(move |&id| mask.allows(id)));
            let expected = mask.map(Vec::from_iter);
            for matcher in &mut matchers {
                let found = matcher.fill_bitmask(&mut row).map(|()| Vec::from_iter(members(&row)));
                assert!(found == expected, "{place}");
            }
            let allowed = expected.unwrap_or_default();
            let signs = Vec::from_iter(
                allowed
                    .iter()
                    .filter(|&&id| tokens[id as usize].iter().any(u8::is_ascii_punctuation)),
            );
            let token = rng.choice(signs).filter(|_| rng.bool()).or_else(|| rng.choice(&allowed));
            match token {
                Some(&token) if text.is_empty() || rng.u8(..8) > 0 => {
                    matchers
                        .iter_mut()
                        .for_each(|it| assert_eq!(it.accept(token), Ok(true), "{place}"));
                    text.push(token);
                }
                Some(_) => {
                    matchers.iter_mut().for_each(|it| it.rollback(1).unwrap());
                    text.pop();
                }
                None => {
                    matchers.iter_mut().for_each(|it| it.reset());
                    text.clear();
                }
            }
        }
    }
}
