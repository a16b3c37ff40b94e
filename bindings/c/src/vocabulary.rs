//! Vocabularies.

use std::ffi::c_char;

use crate::arguments::{self, array, create, free, string};
use crate::status::{Result, Status, guard};

/// The tokens of a model.
pub struct Vocabulary(pub(crate) cfgzip::Vocabulary);

/// What one id of a vocabulary stands for.
#[repr(C)]
pub struct Token {
    /// Its text, or the name of a special token. NULL makes it an unused id.
    pub bytes: *const c_char,
    /// The number of those bytes.
    pub length: usize,
    /// Whether it is a control token, which only a grammar that names it allows.
    pub special: bool,
}

/// Loads a tokenizer or GGUF file, a model's folder, a Hugging Face model id, or "bytes".
///
/// `options` is NULL, or a JSON object such as `{"size": 128256, "stop_ids": [128001]}`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cfgzip_vocabulary_load(
    path_or_model_id: *const c_char,
    options: *const c_char,
    out: *mut *mut Vocabulary,
) -> Status {
    // SAFETY: the header requires valid pointers.
    guard(|| unsafe {
        let (path, options) = (string(path_or_model_id, "path")?, arguments::options(options)?);
        create(out, || Ok(Vocabulary(cfgzip::Vocabulary::load(path, &options)?)))
    })
}

/// Makes a vocabulary from one token for each logit. Messages call it `name`.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cfgzip_vocabulary_from_tokens(
    name: *const c_char,
    tokens: *const Token,
    token_count: usize,
    stop_ids: *const u32,
    stop_count: usize,
    out: *mut *mut Vocabulary,
) -> Status {
    // SAFETY: the header requires valid pointers.
    guard(|| unsafe {
        let read = |token: &Token| -> Result<_> {
            if token.bytes.is_null() {
                return Ok(cfgzip::Token::Unused);
            }
            let bytes = array(token.bytes.cast(), token.length, "bytes")?.to_vec();
            Ok(if token.special { cfgzip::Token::Special } else { cfgzip::Token::Text }(bytes))
        };
        let tokens =
            array(tokens, token_count, "tokens")?.iter().map(read).collect::<Result<_>>()?;
        let (name, stop_ids) = (string(name, "name")?, array(stop_ids, stop_count, "stop_ids")?);
        create(out, || Ok(Vocabulary(cfgzip::Vocabulary::from_tokens(name, tokens, stop_ids)?)))
    })
}

/// Frees a vocabulary. NULL is ignored.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn cfgzip_vocabulary_free(vocabulary: *mut Vocabulary) {
    // SAFETY: the header requires a valid pointer.
    unsafe { free(vocabulary) }
}
