//! The class `Vocabulary`.

use std::path::PathBuf;

use cfgzip::{Token, VocabularyOptions};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::PyDict;
use sha2::{Digest, Sha256};

use crate::{errors, matcher, options};

/// The tokens of a model. Load one once, and compile many grammars with it from any thread.
#[pyclass(frozen, module = "cfgzip_rs")]
pub(crate) struct Vocabulary(pub cfgzip::Vocabulary);

#[pymethods]
impl Vocabulary {
    /// Loads a tokenizer file, a model's folder, a Hugging Face model id, or "bytes".
    ///
    /// `size` is the model's number of logits; it and `stop_ids` replace those in the model's
    /// files. With `special_as_text`, special tokens also match their spelling as text.
    #[staticmethod]
    #[pyo3(signature = (
        path_or_model_id, size=None, *, stop_ids=None, special_as_text=false, limits=None
    ))]
    fn load(
        py: Python<'_>,
        path_or_model_id: PathBuf,
        #[pyo3(from_py_with = errors::in_range)] size: Option<usize>,
        stop_ids: Option<&Bound<'_, PyAny>>,
        special_as_text: bool,
        limits: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let mut options = VocabularyOptions::default();
        options.size = size;
        options.stop_ids = stop_ids.map(matcher::ids).transpose()?;
        options.special_as_text = special_as_text;
        options.limits = options::limits(limits)?;
        let loaded = py.detach(|| cfgzip::Vocabulary::load(path_or_model_id, &options));
        loaded.map(Self).map_err(errors::vocabulary)
    }

    /// The vocabulary of a transformers tokenizer, with the tokens that were added to it.
    ///
    /// A tokenizer knows neither the model's number of logits nor all of its stop ids, so give
    /// those where they differ from its length and its end token.
    #[staticmethod]
    #[pyo3(signature = (tokenizer, size=None, *, stop_ids=None, special_as_text=false))]
    fn from_tokenizer<'py>(
        tokenizer: &Bound<'py, PyAny>,
        #[pyo3(from_py_with = errors::in_range)] size: Option<usize>,
        stop_ids: Option<&Bound<'py, PyAny>>,
        special_as_text: bool,
    ) -> PyResult<Bound<'py, PyAny>> {
        let helpers = tokenizer.py().import("cfgzip_rs._tokenizer")?;
        helpers.call_method1("load_tokenizer", (tokenizer, size, stop_ids, special_as_text))
    }

    /// A vocabulary with one token for each logit: its bytes, or None for an unused id.
    ///
    /// The tokens in `special_ids` never match as text; their bytes are their names.
    #[staticmethod]
    #[pyo3(signature = (tokens, stop_ids, *, special_ids=None, name="tokens"))]
    fn from_tokens(
        tokens: Vec<Option<PyBackedBytes>>,
        stop_ids: &Bound<'_, PyAny>,
        special_ids: Option<&Bound<'_, PyAny>>,
        name: &str,
    ) -> PyResult<Self> {
        let as_text = |bytes: PyBackedBytes| Token::Text(bytes.to_vec());
        let mut tokens: Vec<_> =
            tokens.into_iter().map(|bytes| bytes.map_or(Token::Unused, as_text)).collect();
        for id in special_ids.map(matcher::ids).transpose()?.unwrap_or_default() {
            let token = tokens.get_mut(id as usize).ok_or_else(|| {
                PyValueError::new_err(format!("the special id {id} is outside the vocabulary"))
            })?;
            if let Token::Text(bytes) = token {
                *token = Token::Special(std::mem::take(bytes));
            }
        }
        let made = cfgzip::Vocabulary::from_tokens(name, tokens, &matcher::ids(stop_ids)?);
        made.map(Self).map_err(errors::vocabulary)
    }

    /// The model id, or the last part of the path, that it was loaded from.
    #[getter]
    fn name(&self) -> &str {
        self.0.name()
    }

    /// The model's number of logits.
    #[getter]
    fn size(&self) -> usize {
        self.0.size()
    }

    /// The ids that end a generation, in increasing order.
    #[getter]
    fn stop_ids(&self) -> &[u32] {
        self.0.stop_ids()
    }

    /// A SHA-256 of the ids and bytes of the tokens that match as text.
    #[getter]
    fn fingerprint(&self) -> [u8; 32] {
        self.0.fingerprint()
    }

    /// The bytes of a text token, the name of a special one, or None for an unused id.
    fn spelling(&self, token: matcher::Token) -> Option<&[u8]> {
        self.0.spelling(token.0)
    }

    /// The ids of the special tokens.
    fn _special_ids(&self) -> Vec<u32> {
        (0..self.0.size() as u32).filter(|&id| self.0.is_special(id)).collect()
    }

    /// A hash of all that a compile can depend on, which is more than the fingerprint covers.
    fn _identity(&self) -> [u8; 32] {
        let Self(vocabulary) = self;
        let mut hash = Sha256::new_with_prefix(vocabulary.fingerprint());
        hash.update(format!("{} {:?}", vocabulary.size(), vocabulary.stop_ids()));
        for id in self._special_ids() {
            hash.update(format!("{id} {:?}", vocabulary.spelling(id)));
        }
        hash.finalize().into()
    }

    fn __repr__(&self) -> String {
        let (name, size, stop_ids) = (self.0.name(), self.0.size(), self.0.stop_ids());
        format!("<Vocabulary {name}: {size} tokens, stop ids {stop_ids:?}>")
    }
}
