//! The native half of `run.py`, which adds the peers. It needs no cargo where it runs.

mod cpu;
mod gpu;
mod workload;

use std::path::Path;
use std::process::ExitCode;

use workload::Workload;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

const USAGE: &str = "usage: sampler-bench check-gpu
       sampler-bench time-cpu|time-gpu VOCABULARY GRAMMAR IDS FOLDER

Timing replays the token ids in IDS, prints microseconds as JSON, and writes the masks and logits
that it used to FOLDER.";

fn run(arguments: &[&str]) -> Result<()> {
    match *arguments {
        ["check-gpu"] => gpu::check(),
        [command @ ("time-cpu" | "time-gpu"), vocabulary, grammar, ids, folder] => {
            let (rows, time): (_, fn(&mut Workload) -> _) = match command {
                "time-cpu" => (cpu::MASKS, cpu::time),
                _ => (gpu::MOST_ROWS, gpu::time),
            };
            let mut workload = Workload::load(vocabulary, grammar, ids, rows)?;
            workload.save(Path::new(folder))?;
            println!("{}", time(&mut workload)?);
            Ok(())
        }
        _ => Err(USAGE.into()),
    }
}

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let Err(error) = run(&arguments.iter().map(String::as_str).collect::<Vec<_>>()) else {
        return ExitCode::SUCCESS;
    };
    eprintln!("{error}");
    ExitCode::FAILURE
}
