//! Names this build by a hash of its sources, so that a cache never serves another build's artifact.

use std::hash::{DefaultHasher, Hash, Hasher};

use walkdir::WalkDir;

/// All that decides what a grammar compiles to.
const SOURCES: [&str; 4] = ["../../Cargo.lock", "../../compiler/src", "../../runtime/src", "src"];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut hasher = DefaultHasher::new();
    for root in SOURCES {
        println!("cargo::rerun-if-changed={root}");
        for entry in WalkDir::new(root).sort_by_file_name() {
            let entry = entry?;
            if entry.file_type().is_file() {
                (entry.path(), std::fs::read(entry.path())?).hash(&mut hasher);
            }
        }
    }
    println!("cargo::rustc-env=CFGZIP_BUILD={:016x}", hasher.finish());
    Ok(())
}
