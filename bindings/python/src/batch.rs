//! One call for the matchers of a whole batch.

use pyo3::exceptions::PyValueError;
use pyo3::marker::Ungil;
use pyo3::prelude::*;

use crate::bitmask::Bitmasks;
use crate::errors;
use crate::matcher::{self, Matcher};

/// The rows of a batch. None stands for a row without a grammar.
pub(crate) type Matchers<'py> = Vec<Option<Bound<'py, Matcher>>>;

/// Runs `work` on the matchers, without the GIL if the batch is large enough to pay for that.
pub(crate) fn with_matchers<T: Send>(
    py: Python<'_>,
    matchers: &Matchers<'_>,
    work: impl FnOnce(Vec<Option<&mut Matcher>>) -> PyResult<T> + Send + Ungil,
) -> PyResult<T> {
    const WORTH_RELEASING: usize = 64;
    let borrowed = matchers.iter().map(|row| row.as_ref().map(Bound::try_borrow_mut).transpose());
    let mut borrowed: Vec<_> = borrowed.collect::<Result<_, _>>().map_err(|_| {
        PyValueError::new_err("a matcher is in the batch twice, or is in use on another thread")
    })?;
    let rows: Vec<_> = borrowed.iter_mut().map(Option::as_deref_mut).collect();
    if rows.len() < WORTH_RELEASING { work(rows) } else { py.detach(|| work(rows)) }
}

pub(crate) fn check_count(what: &str, count: usize, matchers: usize) -> PyResult<()> {
    if count == matchers {
        return Ok(());
    }
    Err(PyValueError::new_err(format!("there are {count} {what} for {matchers} matchers")))
}

/// Fills a row of `array` for each matcher: its own index, or the one in `rows`.
///
/// The row of a None allows every token.
#[pyfunction]
#[pyo3(signature = (matchers, array, rows=None))]
pub(crate) fn fill_bitmasks(
    matchers: Matchers<'_>,
    array: &Bound<'_, PyAny>,
    rows: Option<Vec<isize>>,
) -> PyResult<()> {
    let rows = rows.unwrap_or_else(|| (0..matchers.len() as isize).collect());
    check_count("rows", rows.len(), matchers.len())?;
    Bitmasks::with(array, |bitmasks| {
        with_matchers(array.py(), &matchers, |matchers| {
            for (matcher, row) in matchers.into_iter().zip(rows) {
                let words = matcher.as_ref().map_or(0, |m| m.inner.tables().bitmask_words());
                let row = bitmasks.row(bitmasks.check(row, words)?);
                match matcher {
                    Some(matcher) => matcher.inner.fill_bitmask(row).map_err(errors::matching)?,
                    None => row.fill(u32::MAX),
                }
            }
            Ok(())
        })
    })
}

/// Offers each matcher its token, and tells which accepted. A None accepts any.
///
/// If a matcher raises `MatchError`, those before it have advanced.
#[pyfunction]
pub(crate) fn accept_tokens(
    matchers: Matchers<'_>,
    tokens: &Bound<'_, PyAny>,
) -> PyResult<Vec<bool>> {
    let (py, tokens) = (tokens.py(), matcher::tokens(tokens)?);
    check_count("tokens", tokens.len(), matchers.len())?;
    with_matchers(py, &matchers, |matchers| {
        let accept = |(matcher, token): (Option<&mut Matcher>, u32)| {
            matcher.map_or(Ok(true), |matcher| matcher.inner.accept(token))
        };
        matchers
            .into_iter()
            .zip(tokens)
            .map(accept)
            .collect::<Result<_, _>>()
            .map_err(errors::matching)
    })
}
