//! One call for the matchers of a whole batch.

use cfgzip::OwnedMatcher;
use pyo3::exceptions::PyValueError;
use pyo3::marker::Ungil;
use pyo3::prelude::*;
use pyo3::pyclass::PyClassGuardMut;
use pyo3::types::{PyList, PyTuple};

use crate::bitmask::Bitmasks;
use crate::errors;
use crate::matcher::{self, Matcher};

/// What fewer rows read stays in the processor's nearer caches.
const WORTH_PREFETCHING: usize = 48;

/// The rows of a batch. None stands for a row without a grammar.
pub(crate) struct Matchers<'py>(Bound<'py, PyTuple>);

impl<'py> FromPyObject<'_, 'py> for Matchers<'py> {
    type Error = PyErr;

    fn extract(rows: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        match rows.cast_exact::<PyList>() {
            Ok(list) => Ok(Self(list.to_tuple())),
            // Only a sequence will do, since the order gives the rows.
            Err(_) => PyTuple::new(rows.py(), rows.extract::<Vec<Bound<'py, PyAny>>>()?).map(Self),
        }
    }
}

impl Matchers<'_> {
    pub fn len(&self) -> usize {
        self.0.len()
    }
}

/// Runs `work` on the matchers, without the GIL if the batch is large enough to pay for that.
pub(crate) fn with_matchers<T: Send>(
    py: Python<'_>,
    matchers: &Matchers<'_>,
    work: impl FnOnce(Vec<Option<&mut Matcher>>) -> PyResult<T> + Send + Ungil,
) -> PyResult<T> {
    const WORTH_RELEASING: usize = 64;
    let mut borrowed = Vec::with_capacity(matchers.len());
    for row in matchers.0.iter_borrowed() {
        borrowed.push(match row.extract::<PyClassGuardMut<'_, Matcher>>() {
            Ok(matcher) => Some(matcher),
            Err(_) if row.is_none() => None,
            Err(_) if row.is_instance_of::<Matcher>() => {
                let message = "a matcher is in the batch twice, or is in use on another thread";
                return Err(PyValueError::new_err(message));
            }
            Err(error) => return Err(error.into()),
        });
    }
    let rows: Vec<_> = borrowed.iter_mut().map(Option::as_deref_mut).collect();
    if rows.len() < WORTH_RELEASING { work(rows) } else { py.detach(|| work(rows)) }
}

pub(crate) fn check_count(what: &str, count: usize, matchers: usize) -> PyResult<()> {
    if count == matchers {
        return Ok(());
    }
    Err(PyValueError::new_err(format!("there are {count} {what} for {matchers} matchers")))
}

/// Fills a row of `bitmask` for each matcher: its own index, or the one in `rows`.
///
/// The row of a None allows every token.
#[pyfunction]
#[pyo3(signature = (matchers, bitmask, rows=None))]
pub(crate) fn fill_bitmasks(
    matchers: Matchers<'_>,
    bitmask: &Bound<'_, PyAny>,
    #[pyo3(from_py_with = errors::in_range)] rows: Option<Vec<isize>>,
) -> PyResult<()> {
    let rows = rows.unwrap_or_else(|| (0..matchers.len() as isize).collect());
    check_count("rows", rows.len(), matchers.len())?;
    Bitmasks::with(bitmask, |bitmasks| {
        with_matchers(bitmask.py(), &matchers, |matchers| {
            let mut live = Vec::with_capacity(matchers.len());
            for (index, (matcher, row)) in matchers.into_iter().zip(rows).enumerate() {
                match matcher {
                    Some(matcher) => live.push((&mut matcher.inner, (index, row))),
                    None => bitmasks.row(bitmasks.check(row, 0)?).fill(u32::MAX),
                }
            }
            let is_large = live.len() >= WORTH_PREFETCHING;
            for group in live.chunks_mut(OwnedMatcher::PREFETCH_ROWS) {
                if is_large {
                    OwnedMatcher::prefetch_bitmasks(group);
                }
                let mut rows = group.iter_mut().peekable();
                while let Some((matcher, (index, row))) = rows.next() {
                    if let Some((_, (_, next))) = rows.peek().filter(|_| is_large) {
                        bitmasks.prefetch(*next);
                    }
                    let row = bitmasks.check(*row, matcher.tables().bitmask_words())?;
                    matcher.fill_bitmask(bitmasks.row(row)).map_err(errors::matching_at(*index))?;
                }
            }
            Ok(())
        })
    })
}

/// Offers each matcher its token, and tells which accepted. A None accepts any.
///
/// If a matcher raises `MatchError`, which names it, none has advanced.
#[pyfunction]
pub(crate) fn accept_tokens(
    matchers: Matchers<'_>,
    tokens: &Bound<'_, PyAny>,
) -> PyResult<Vec<bool>> {
    let (py, tokens) = (tokens.py(), matcher::tokens(tokens)?);
    check_count("tokens", tokens.len(), matchers.len())?;
    with_matchers(py, &matchers, |matchers| {
        let mut accepted = vec![true; matchers.len()];
        let (mut indices, mut live) =
            (Vec::with_capacity(tokens.len()), Vec::with_capacity(tokens.len()));
        for (index, (matcher, token)) in matchers.into_iter().zip(tokens).enumerate() {
            if let Some(matcher) = matcher {
                indices.push(index);
                live.push((&mut matcher.inner, token));
            }
        }
        let mut proposals = Vec::with_capacity(live.len());
        let is_large = live.len() >= WORTH_PREFETCHING;
        for group in live.chunks_mut(OwnedMatcher::PREFETCH_ROWS) {
            if is_large {
                OwnedMatcher::prefetch_accepts(group);
            }
            for (matcher, token) in group {
                let index = indices[proposals.len()];
                proposals.push(matcher.propose(*token).map_err(errors::matching_at(index))?);
            }
        }
        for (index, proposal) in indices.into_iter().zip(proposals) {
            accepted[index] = proposal.map(|it| it.accept()).is_some();
        }
        Ok(accepted)
    })
}
