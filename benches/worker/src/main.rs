//! Times cfgzip with the vocabulary already loaded. `compare/workers.py` gives the protocol.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use cfgzip::{Artifact, CompileOptions, Format, Source, Vocabulary, VocabularyOptions, compile};
use cfgzip_runtime::{MatchError, Matcher, MatcherOptions, OwnedMatcher};
use serde::Deserialize;
use serde_json::{Value, json};

#[derive(Deserialize)]
#[serde(tag = "do", rename_all = "lowercase")]
enum Request {
    Compile { format: Format, text: String, threads: usize },
    Replay { ids: Vec<u32>, fixed_memory: bool },
    Size,
}

fn main() -> Result<(), Box<dyn Error>> {
    let tokenizer = std::env::args().nth(1).ok_or("usage: cfgzip-worker TOKENIZER")?;
    let vocabulary = Vocabulary::load(tokenizer, &VocabularyOptions::default())?;
    let mut worker = Worker { vocabulary, artifact: None };
    println!("{}", json!({"version": env!("CARGO_PKG_VERSION")}));
    for line in std::io::stdin().lines() {
        let reply = worker.answer(serde_json::from_str(&line?)?);
        println!("{}", reply.unwrap_or_else(|error| json!({"error": error.to_string()})));
    }
    Ok(())
}

struct Worker {
    vocabulary: Vocabulary,
    artifact: Option<Artifact>,
}

impl Worker {
    fn answer(&mut self, request: Request) -> Result<Value, Box<dyn Error>> {
        match request {
            Request::Compile { format, text, threads } => {
                self.artifact = None;
                let mut options = CompileOptions::default();
                (options.grammar.format, options.threads) = (Some(format), threads);
                // MaskBench has valid instances with undeclared keys.
                options.grammar.json.extra_keys = cfgzip::ExtraKeys::Allow;
                let start = Instant::now();
                let artifact = compile(&Source::new("grammar", text), &self.vocabulary, &options)?;
                let _matcher = artifact.matcher(&MatcherOptions::default())?;
                let elapsed = start.elapsed();
                self.artifact = Some(artifact);
                Ok(json!({"ms": elapsed.as_secs_f64() * 1e3}))
            }
            Request::Replay { ids, fixed_memory } => replay(self.artifact()?, &ids, fixed_memory),
            Request::Size => Ok(json!({"bytes": self.artifact()?.to_bytes(true).len()})),
        }
    }

    fn artifact(&self) -> Result<&Artifact, &'static str> {
        self.artifact.as_ref().ok_or("nothing is compiled")
    }
}

fn replay(artifact: &Artifact, ids: &[u32], fixed_memory: bool) -> Result<Value, Box<dyn Error>> {
    let mut options = MatcherOptions::default();
    if fixed_memory {
        options.max_bytes = Matcher::buffer_len(artifact.tables(), &options) * size_of::<u32>();
    }
    let words = artifact.tables().bitmask_words();
    let (mut row, mut other_row) = (vec![1; words], vec![1; words]);
    let (steps, verdict) = time_steps(artifact.matcher(&options)?, ids, |matcher| {
        matcher.fill_bitmask(black_box(&mut row))
    })?;
    let (class_steps, _) = time_steps(artifact.matcher(&options)?, ids, |matcher| {
        matcher.mask().map(|mask| _ = black_box(mask))
    })?;
    let copy = |_| timed(|| black_box(&mut other_row).copy_from_slice(black_box(&row))).0;
    let copies: Vec<_> = steps.iter().map(copy).collect();
    Ok(
        json!({"verdict": verdict, "steps_us": steps, "class_steps_us": class_steps, "copies_us": copies}),
    )
}

fn time_steps(
    mut matcher: OwnedMatcher,
    ids: &[u32],
    mut mask: impl FnMut(&mut OwnedMatcher) -> Result<(), MatchError>,
) -> Result<(Vec<f64>, &'static str), MatchError> {
    let mut steps = Vec::with_capacity(ids.len());
    for &id in ids {
        let (microseconds, accepted) =
            timed(|| mask(&mut matcher).and_then(|()| matcher.accept(id)));
        if !accepted? {
            return Ok((steps, "rejected"));
        }
        steps.push(microseconds);
    }
    Ok((steps, if matcher.is_complete() { "accepted" } else { "incomplete" }))
}

/// The microseconds that `work` takes, with one reading of the clock, and its result.
fn timed<T>(work: impl FnOnce() -> T) -> (f64, T) {
    let start = Instant::now();
    let result = work();
    (start.elapsed().as_nanos() as f64 / 1e3, result)
}
