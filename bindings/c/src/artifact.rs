//! Compiling, loading and saving artifacts.

use std::ffi::{c_char, c_void};
use std::time::{Duration, Instant};

use cfgzip::{CompileOptions, Limits, Source};
use serde_json::{Map, Value, from_value};

use crate::arguments::{self, array, bad_options, create, free, shared, string};
use crate::status::{Result, Status, guard};
use crate::vocabulary::Vocabulary;

/// A grammar compiled for one vocabulary.
pub struct Artifact(pub(crate) cfgzip::Artifact);

/// Compiles the `length` bytes of `grammar`, which is GBNF unless the options say otherwise.
///
/// `options` is NULL, or a JSON object such as `{"format": "json-schema", "timeout": 0.5}`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cfgzip_compile(
    grammar: *const c_char,
    length: usize,
    vocabulary: *const Vocabulary,
    options: *const c_char,
    out: *mut *mut Artifact,
) -> Status {
    // SAFETY: the header requires valid pointers.
    guard(|| unsafe {
        let options = compile_options(arguments::options(options)?)?;
        let text = array(grammar.cast(), length, "grammar")?;
        let source = Source::from_bytes("<grammar>", text, &options.limits)?;
        let Vocabulary(vocabulary) = shared(vocabulary, "vocabulary")?;
        create(out, || Ok(Artifact(cfgzip::compile(&source, vocabulary, &options)?)))
    })
}

/// The fields of `GrammarOptions`, and beside them `limits` and `timeout`.
fn compile_options(mut fields: Map<String, Value>) -> Result<CompileOptions> {
    let mut options = CompileOptions::default();
    if let Some(limits) = fields.remove("limits") {
        options.limits = from_value(limits).map_err(bad_options)?;
    }
    if let Some(seconds) = fields.remove("timeout") {
        let seconds: f64 = from_value(seconds).map_err(bad_options)?;
        let wait = Duration::try_from_secs_f64(seconds.max(0.0)).ok();
        options.deadline = wait.and_then(|wait| Instant::now().checked_add(wait));
    }
    options.grammar = from_value(fields.into()).map_err(bad_options)?;
    Ok(options)
}

/// Reads an artifact that this release or an earlier one saved.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cfgzip_artifact_load(
    path: *const c_char,
    out: *mut *mut Artifact,
) -> Status {
    // SAFETY: the header requires valid pointers.
    guard(|| unsafe {
        let path = string(path, "path")?;
        create(out, || Ok(Artifact(cfgzip::Artifact::load(path, &Limits::default())?)))
    })
}

/// Loads the bytes of a saved artifact, and keeps no pointer to them.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cfgzip_artifact_from_bytes(
    bytes: *const c_void,
    length: usize,
    out: *mut *mut Artifact,
) -> Status {
    // SAFETY: the header requires valid pointers.
    guard(|| unsafe {
        let file = array(bytes.cast(), length, "bytes")?;
        create(out, || Ok(Artifact(cfgzip::Artifact::from_bytes(file, &Limits::default())?)))
    })
}

/// Writes the artifact to `path`, which is replaced whole or not at all.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cfgzip_artifact_save(
    artifact: *const Artifact,
    path: *const c_char,
) -> Status {
    // SAFETY: the header requires valid pointers.
    guard(|| unsafe { Ok(shared(artifact, "artifact")?.0.save(string(path, "path")?, true)?) })
}

/// Gives CFGZIP_BAD_ARTIFACT, with both names, if the artifact was compiled for other tokens.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cfgzip_artifact_check_vocabulary(
    artifact: *const Artifact,
    vocabulary: *const Vocabulary,
) -> Status {
    // SAFETY: the header requires valid pointers.
    guard(|| unsafe {
        let Vocabulary(vocabulary) = shared(vocabulary, "vocabulary")?;
        Ok(shared(artifact, "artifact")?.0.check_vocabulary(vocabulary)?)
    })
}

/// The model's number of logits, or 0 for NULL. A bitmask has a bit for each.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cfgzip_artifact_vocab_size(artifact: *const Artifact) -> usize {
    // SAFETY: the header requires a valid pointer.
    unsafe { artifact.as_ref() }.map_or(0, |artifact| artifact.0.tables().vocab_size())
}

/// Frees an artifact. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cfgzip_artifact_free(artifact: *mut Artifact) {
    // SAFETY: the header requires a valid pointer.
    unsafe { free(artifact) }
}
