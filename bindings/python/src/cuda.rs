//! Masking and sampling logits on a GPU, for `cfgzip_rs.torch`.
//!
//! That module is the only caller. It passes tensors of the device named, and torch's current
//! stream, on which torch orders their reuse after our work.

use cfgzip_runtime::cuda::{Allowed, Batch, Bitmasks, CudaError, Logits, Stream};
use pyo3::prelude::*;

use crate::batch::{Matchers, check_count, with_matchers};
use crate::devices::device;
use crate::errors;
use crate::logits::{Draw, Matrix, Tensor};
use crate::matcher::Matcher;

fn view(
    Tensor(Matrix(address, rows, width, stride), element): Tensor,
) -> Result<Logits, CudaError> {
    Logits::new(address as u64, element, [rows, width], stride)
}

/// The buffers for masking and sampling on one stream.
#[pyclass(module = "cfgzip_rs._native")]
pub(crate) struct CudaBatch {
    batch: Batch,
    ordinal: u32,
    stream: Stream,
    #[pyo3(get)]
    max_rows: usize,
}

#[pymethods]
impl CudaBatch {
    #[new]
    fn new(
        py: Python<'_>,
        ordinal: u32,
        stream: usize,
        max_rows: usize,
        width: usize,
    ) -> PyResult<Self> {
        let batch = py.detach(|| Batch::new(&device(ordinal)?, max_rows, width));
        // SAFETY: it is used only while it is torch's current stream.
        let stream = unsafe { Stream::from_raw(stream) };
        Ok(Self { batch: batch.map_err(errors::cuda)?, ordinal, stream, max_rows })
    }

    fn mask(&mut self, py: Python<'_>, logits: Tensor, matchers: Matchers<'_>) -> PyResult<()> {
        check_count("rows of logits", logits.0.1, matchers.len())?;
        with_matchers(py, &matchers, |matchers| self.upload(matchers, None).map_err(errors::cuda))?;
        let logits = view(logits).map_err(errors::cuda)?;
        // SAFETY: see the module's comment. The batch is used on this stream alone.
        unsafe { self.batch.mask(&logits, self.stream) }.map_err(errors::cuda)
    }

    fn sample(
        &mut self,
        py: Python<'_>,
        logits: Tensor,
        matchers: Matchers<'_>,
        draws: Vec<Draw>,
    ) -> PyResult<Vec<u32>> {
        check_count("rows of logits", logits.0.1, matchers.len())?;
        check_count("sets of parameters", draws.len(), matchers.len())?;
        with_matchers(py, &matchers, |matchers| {
            self.upload(matchers, Some(&draws)).map_err(errors::cuda)
        })?;
        let tokens = py.detach(|| {
            // SAFETY: as in `mask`.
            unsafe { self.batch.sample(&view(logits)?, None, self.stream)? };
            self.batch.request_tokens(self.stream)?;
            self.batch.await_tokens()?.collect::<Result<_, _>>()
        });
        tokens.map_err(errors::cuda)
    }
}

impl CudaBatch {
    fn upload(
        &mut self,
        matchers: Vec<Option<&mut Matcher>>,
        draws: Option<&[Draw]>,
    ) -> Result<(), CudaError> {
        let mut rows = self.batch.stage(self.stream)?;
        for (row, matcher) in matchers.into_iter().enumerate() {
            let class_map;
            let allowed = match matcher {
                Some(matcher) => {
                    class_map = matcher.class_maps.on(self.ordinal)?;
                    Allowed::Mask(matcher.inner.mask()?, &class_map)
                }
                None => Allowed::All,
            };
            match draws.map(|draws| draws[row]) {
                Some(Draw(params, uniform)) => rows.push_draw(row, allowed, &params, uniform)?,
                None => rows.push(row, allowed)?,
            }
        }
        rows.upload()
    }
}

/// `indices` is the address of the int32 numbers of the rows to mask, and their count.
#[pyfunction]
pub(crate) fn cuda_apply_bitmasks(
    ordinal: u32,
    stream: usize,
    logits: Tensor,
    bitmasks: Matrix,
    indices: Option<(u64, usize)>,
) -> PyResult<()> {
    let Matrix(address, rows, words, stride) = bitmasks;
    let apply = || {
        let mut bitmasks = Bitmasks::new(address as u64, [rows, words], stride)?;
        if let Some((address, count)) = indices {
            bitmasks = bitmasks.with_indices(address, count)?;
        }
        // SAFETY: see the module's comment.
        unsafe {
            device(ordinal)?.apply_bitmasks(&view(logits)?, &bitmasks, Stream::from_raw(stream))
        }
    };
    apply().map_err(errors::cuda)
}
