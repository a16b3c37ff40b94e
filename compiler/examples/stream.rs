//! Streams constrained tokens through the sampler: `cargo run --example stream [SEED]`.
//!
//! The model knows only which letter follows which in one sentence. The grammar makes JSON of it.

use std::error::Error;
use std::io::{Write, stdout};

use cfgzip::{CompileOptions, MatcherOptions, Source, Vocabulary, compile};
use cfgzip_runtime::sampler::{self, Finish, Generation, Sampler, SamplingParams};

const GRAMMAR: &str = r#"
root ::= "{\"name\": " word ", \"age\": " [1-9] [0-9]? ", \"friends\": [" word (", " word){1,3} "]}"
word ::= "\"" [a-z]{3,9} "\""
"#;

const TRAINING_TEXT: &[u8] =
    b"marina and leonardo wandered along the shore to see rosalind and tobias";

/// Stands in for a forward pass: favours the bytes that followed `previous` in the training text.
fn forward(previous: Option<u32>, logits: &mut [f32]) {
    logits.fill(0.0);
    for pair in TRAINING_TEXT.windows(2) {
        let follows = previous == Some(pair[0].into());
        logits[usize::from(pair[1])] += if follows { 3.0 } else { 0.3 };
    }
    logits[usize::from(b'"')] = 3.0;
}

fn main() -> Result<(), Box<dyn Error>> {
    let seed = std::env::args().nth(1).map_or(Ok(0), |seed| seed.parse())?;
    let vocabulary = Vocabulary::bytes();
    let source = Source::new("person.gbnf", GRAMMAR);
    let artifact = compile(&source, &vocabulary, &CompileOptions::default())?;
    let mut matcher = artifact.matcher(&MatcherOptions::default())?;

    let width = vocabulary.size();
    let mut sampler = Sampler::new(width, vec![0; sampler::buffer_len(width)], seed)?;
    let mut params = SamplingParams::default();
    params.temperature = 0.8;
    params.top_p = 0.95;

    let mut logits = vec![0.0; width];
    let mut tokens = Generation::new(&mut matcher, 200, |mask, previous| {
        forward(previous, &mut logits);
        sampler.sample(&logits, mask, &params)
    });
    for token in &mut tokens {
        stdout().write_all(vocabulary.text(token?).unwrap_or_default())?;
        stdout().flush()?;
    }
    println!();
    match tokens.finish() {
        Some(Finish::Complete) => Ok(()),
        _ => Err("ran out of tokens".into()),
    }
}
