//! The class `Matcher`. A step takes less time than a release of the GIL, so it keeps it.

use std::sync::Arc;

use cfgzip::OwnedMatcher;
use pyo3::exceptions::{PyOverflowError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::PyTuple;

use crate::bitmask::Bitmasks;
use crate::devices::ClassMaps;
use crate::errors;

/// Follows one sequence of tokens, and tells which may come next.
///
/// A call that refuses or raises leaves the matcher as it was.
#[pyclass(module = "cfgzip_rs")]
#[derive(Clone)]
pub(crate) struct Matcher {
    pub inner: OwnedMatcher,
    pub class_maps: Arc<ClassMaps>,
}

/// A token to judge. Any integer is one: engines pad with -1, which no grammar allows.
#[derive(Clone, Copy)]
pub(crate) struct Token(pub u32);

impl FromPyObject<'_, '_> for Token {
    type Error = PyErr;

    #[inline]
    fn extract(object: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        match object.extract::<i64>() {
            Ok(id) => Ok(Self(id.try_into().unwrap_or(u32::MAX))),
            Err(error) if error.is_instance_of::<PyOverflowError>(object.py()) => {
                Ok(Self(u32::MAX))
            }
            Err(error) => Err(error),
        }
    }
}

pub(crate) fn tokens(iterable: &Bound<'_, PyAny>) -> PyResult<Vec<u32>> {
    // Python copies a list faster than it iterates over one.
    let items = iterable.py().get_type::<PyTuple>().call1((iterable,))?.cast_into::<PyTuple>()?;
    let mut tokens = Vec::with_capacity(items.len());
    for item in items.iter_borrowed() {
        tokens.push(item.extract::<Token>()?.0);
    }
    Ok(tokens)
}

/// A set of ids, in increasing order.
pub(crate) fn ids(iterable: &Bound<'_, PyAny>) -> PyResult<Vec<u32>> {
    let mut ids = tokens(iterable)?;
    if ids.contains(&u32::MAX) {
        return Err(PyValueError::new_err(format!("not all of {iterable} are token ids")));
    }
    ids.sort_unstable();
    ids.dedup();
    Ok(ids)
}

#[pymethods]
impl Matcher {
    /// Writes the allowed tokens into a row of `bitmask`: lowest bit first, 1 for allowed.
    ///
    /// `bitmask` is a 1-D or 2-D buffer of int32, or such a CPU tensor. A row has at least
    /// `Artifact.bitmask_words` words; the ids past the vocabulary are masked.
    #[pyo3(signature = (bitmask, row=0))]
    fn fill_bitmask(
        &mut self,
        bitmask: &Bound<'_, PyAny>,
        #[pyo3(from_py_with = errors::in_range)] row: isize,
    ) -> PyResult<()> {
        Bitmasks::with(bitmask, |bitmasks| {
            let row = bitmasks.check(row, self.inner.tables().bitmask_words())?;
            self.inner.fill_bitmask(bitmasks.row(row)).map_err(errors::matching)
        })
    }

    /// Advances over `token` if it is allowed, and tells whether it was.
    fn accept(&mut self, token: Token) -> PyResult<bool> {
        self.inner.accept(token.0).map_err(errors::matching)
    }

    /// Advances over all of `data`, or none. It is one step for a rollback, and one token for a
    /// budget.
    fn accept_bytes(&mut self, py: Python<'_>, data: &[u8]) -> PyResult<bool> {
        py.detach(|| self.inner.accept_bytes(data)).map_err(errors::matching)
    }

    /// How many of the leading `tokens` would be accepted. The matcher does not advance.
    fn validate(&mut self, tokens: &Bound<'_, PyAny>) -> PyResult<usize> {
        const WORTH_RELEASING: usize = 256;
        let (py, tokens) = (tokens.py(), self::tokens(tokens)?);
        let mut validate = || self.inner.validate(&tokens);
        let count = if tokens.len() < WORTH_RELEASING { validate() } else { py.detach(validate) };
        count.map_err(errors::matching)
    }

    /// Undoes the last `steps` accepts, stop tokens included.
    fn rollback(&mut self, #[pyo3(from_py_with = errors::in_range)] steps: usize) -> PyResult<()> {
        self.inner.rollback(steps).map_err(errors::matching)
    }

    /// An independent matcher at the same place, with the same history.
    fn copy(&self) -> Self {
        self.clone()
    }

    /// Goes back to the start of the text.
    fn reset(&mut self) {
        self.inner.reset();
    }

    /// Whether the text so far is in the language, so that a stop token is allowed.
    fn is_complete(&self) -> bool {
        self.inner.is_complete()
    }

    /// Whether a stop token has been accepted. From then on only stop tokens are allowed.
    fn is_terminated(&self) -> bool {
        self.inner.is_terminated()
    }

    /// The bytes that must come next, up to 4096 of them. The matcher does not advance.
    fn forced_bytes(&mut self) -> PyResult<Vec<u8>> {
        let mut bytes = [0; 4096];
        let count = self.inner.forced_bytes(&mut bytes).map_err(errors::matching)?;
        Ok(bytes[..count].to_vec())
    }

    /// The forced bytes as the model's tokenizer would write them. The matcher does not advance.
    ///
    /// `encode` gives the ids of a `str`, and adds no special tokens. The last ids are held back
    /// where a longer allowed token could span the end.
    fn forced_tokens(&mut self, encode: &Bound<'_, PyAny>) -> PyResult<Vec<u32>> {
        let (mut out, mut encoded) = ([0; 1024], Ok(()));
        let count = self.inner.forced_tokens(&mut out, |text, out| {
            let ids = encode.call1((text,)).and_then(|ids| tokens(&ids));
            let ids = ids.map_err(|error| encoded = Err(error)).unwrap_or_default();
            out.iter_mut().zip(ids).map(|(slot, id)| *slot = id).count()
        });
        encoded?;
        Ok(out[..count.map_err(errors::matching)?].to_vec())
    }

    /// A number of tokens that is sure to finish the text from here, a stop token included.
    fn tokens_to_finish(&mut self) -> PyResult<usize> {
        self.inner.tokens_to_finish().map_err(errors::matching)
    }

    /// Whether `max_tokens` has taken a token out of a mask of the text so far, which may then be
    /// shorter than the model meant it to be.
    fn budget_changed_a_mask(&self) -> bool {
        self.inner.budget_changed_a_mask()
    }

    /// Lowers the budget to so many more tokens, or else as far as the text can still be finished.
    fn _limit_tokens_left(&mut self, left: usize) -> PyResult<()> {
        self.inner.limit_tokens_left(left).map_err(errors::matching)
    }

    /// The ids that end the text.
    #[getter]
    fn stop_ids(&self) -> &[u32] {
        self.inner.stop_ids()
    }

    fn __copy__(&self) -> Self {
        self.clone()
    }

    #[pyo3(signature = (_memo, /))]
    fn __deepcopy__(&self, _memo: &Bound<'_, PyAny>) -> Self {
        self.clone()
    }
}
