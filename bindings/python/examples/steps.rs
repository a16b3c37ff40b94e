//! Rust's side of `benches/engines/overhead.py`: `steps ARTIFACT IDS`.
//!
//! For each line of input it replays the ids, with a mask and an accept for each, and prints the
//! mean nanoseconds of a step.

use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use cfgzip::{Artifact, Limits, MatcherOptions};

fn main() -> Result<(), Box<dyn Error>> {
    let [_, artifact, ids] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage: steps ARTIFACT IDS".into());
    };
    let artifact = Artifact::load(artifact, &Limits::default())?;
    let ids = std::fs::read_to_string(ids)?;
    let ids: Vec<u32> = ids.split_whitespace().map(str::parse).collect::<Result<_, _>>()?;
    let mut bitmask = vec![0; artifact.tables().bitmask_words()];
    for _ in std::io::stdin().lines() {
        let mut matcher = artifact.matcher(&MatcherOptions::default())?;
        let start = Instant::now();
        for &id in &ids {
            matcher.fill_bitmask(black_box(&mut bitmask))?;
            assert!(matcher.accept(id)?);
        }
        println!("{}", start.elapsed().as_nanos() as f64 / ids.len() as f64);
    }
    Ok(())
}
