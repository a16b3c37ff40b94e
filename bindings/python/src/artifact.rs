//! The class `Artifact`.

use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use pyo3::types::{PyBytes, PyDict, PyType};

use crate::cuda::ClassMaps;
use crate::matcher::{self, Matcher};
use crate::vocabulary::Vocabulary;
use crate::{errors, options};

/// A grammar compiled for one vocabulary. It never changes, so threads can share it.
#[pyclass(frozen, module = "cfgzip_rs")]
pub(crate) struct Artifact {
    inner: cfgzip::Artifact,
    class_maps: Arc<ClassMaps>,
}

impl Artifact {
    pub fn new(inner: cfgzip::Artifact) -> Self {
        Self { class_maps: Arc::new(ClassMaps::new(inner.owned_tables())), inner }
    }
}

#[pymethods]
impl Artifact {
    /// Reads a saved artifact. Given a `vocabulary`, it refuses one that was made for another.
    #[staticmethod]
    #[pyo3(signature = (path, vocabulary=None, *, limits=None))]
    fn load(
        py: Python<'_>,
        path: PathBuf,
        vocabulary: Option<&Vocabulary>,
        limits: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let limits = options::limits(limits)?;
        let loaded = py.detach(|| cfgzip::Artifact::load(&path, &limits));
        let artifact = Self::new(loaded.map_err(errors::reading(&path, errors::artifact))?);
        vocabulary.map(|vocabulary| artifact.check_vocabulary(vocabulary)).transpose()?;
        Ok(artifact)
    }

    /// Loads the bytes of a saved artifact.
    #[classmethod]
    #[pyo3(signature = (data, *, limits=None))]
    fn from_bytes(
        class: &Bound<'_, PyType>,
        data: PyBackedBytes,
        limits: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Self> {
        let limits = options::limits(limits)?;
        let loaded = class.py().detach(|| cfgzip::Artifact::from_bytes(&data, &limits));
        loaded.map(Self::new).map_err(errors::artifact)
    }

    /// Writes the artifact to `path`, which is replaced whole or not at all.
    #[pyo3(signature = (path, *, compress=true))]
    fn save(&self, py: Python<'_>, path: PathBuf, compress: bool) -> PyResult<()> {
        py.detach(|| self.inner.save(path, compress)).map_err(errors::artifact)
    }

    /// The bytes that `save` writes.
    #[pyo3(signature = (*, compress=true))]
    fn to_bytes(&self, py: Python<'_>, compress: bool) -> Vec<u8> {
        py.detach(|| self.inner.to_bytes(compress))
    }

    /// A matcher at the start of the text.
    ///
    /// `stop_ids` replace the artifact's. `rollback_window` is how many steps can be undone.
    #[pyo3(signature = (stop_ids=None, *, rollback_window=256))]
    fn matcher(
        &self,
        stop_ids: Option<&Bound<'_, PyAny>>,
        rollback_window: usize,
    ) -> PyResult<Matcher> {
        let stop_ids = stop_ids.map(matcher::ids).transpose()?;
        let mut options = self.inner.matcher_options();
        options.stop_ids = stop_ids.as_deref();
        options.rollback_window = rollback_window;
        let inner = self.inner.matcher(&options).map_err(errors::matching)?;
        Ok(Matcher { inner, class_maps: self.class_maps.clone() })
    }

    /// Raises `ArtifactError`, with both names, if the artifact was compiled for other tokens.
    fn check_vocabulary(&self, vocabulary: &Vocabulary) -> PyResult<()> {
        self.inner.check_vocabulary(&vocabulary.0).map_err(errors::artifact)
    }

    /// The name of the vocabulary that the artifact was compiled for.
    #[getter]
    fn vocabulary_name(&self) -> &str {
        self.inner.vocabulary_name()
    }

    /// The model's number of logits.
    #[getter]
    fn vocab_size(&self) -> usize {
        self.inner.tables().vocab_size()
    }

    /// The 32-bit words in one row of a token bitmask.
    #[getter]
    fn bitmask_words(&self) -> usize {
        self.inner.tables().bitmask_words()
    }

    /// The stop ids of a matcher that is given none.
    #[getter]
    fn stop_ids(&self) -> &[u32] {
        self.inner.tables().stop_ids()
    }

    /// What compiled but is probably a mistake, one sentence each.
    #[getter]
    fn warnings(&self) -> Vec<String> {
        self.inner.warnings().iter().map(ToString::to_string).collect()
    }

    /// The text of the grammar.
    #[getter]
    fn grammar(&self) -> &str {
        self.inner.grammar()
    }

    /// The options of the grammar, as `Grammar.options` gives them.
    fn _options(&self) -> PyResult<String> {
        self.inner.grammar_options().map(|found| options::to_json(&found)).map_err(errors::artifact)
    }

    /// The bytes of the uncompressed tables.
    fn _size(&self) -> usize {
        self.inner.owned_tables().file().len()
    }

    /// The class of each token, or None if the grammar has token terminals.
    fn _text_classes(&self) -> Option<Vec<u32>> {
        let tables = self.inner.tables();
        if tables.core().automaton.symbol_count > cfgzip_runtime::format::FIRST_LETTER {
            return None;
        }
        (0..tables.vocab_size() as u32).map(|token| tables.class_of(token)).collect()
    }

    fn __reduce__<'py>(
        this: &Bound<'py, Self>,
    ) -> PyResult<(Bound<'py, PyAny>, (Bound<'py, PyBytes>,))> {
        let bytes = PyBytes::new(this.py(), &this.get().to_bytes(this.py(), true));
        Ok((this.get_type().getattr("from_bytes")?, (bytes,)))
    }

    fn __repr__(&self) -> String {
        let (name, tables) = (self.vocabulary_name(), self.inner.tables());
        let (tokens, classes) = (tables.vocab_size(), tables.class_count());
        format!("<Artifact for {name}: {tokens} tokens in {classes} classes>")
    }
}
