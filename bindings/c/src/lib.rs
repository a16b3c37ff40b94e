//! The C interface. Its doc comments become those of `include/cfgzip.h`.

// Every function has the same contract, which the header states once; see cbindgen.toml.
#![allow(clippy::missing_safety_doc)]

mod arguments;
mod artifact;
mod matcher;
mod status;
mod vocabulary;
