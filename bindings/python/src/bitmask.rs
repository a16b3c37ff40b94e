//! A caller's array of token bitmasks, borrowed through the buffer protocol.
//!
//! pyo3's own `PyBuffer` allocates, which is a tenth of the time that a whole call may take.

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::slice;

use pyo3::exceptions::{PyIndexError, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::{ffi, intern};

/// Rows of 32-bit words. Each row is contiguous, aligned and writable.
pub(crate) struct Bitmasks {
    first: *mut u32,
    rows: usize,
    words: usize,
    /// In words.
    row_stride: isize,
}

// SAFETY: the memory is the exporter's, and stays where it is until `with` returns.
unsafe impl Send for Bitmasks {}

impl Bitmasks {
    /// Lends the rows of `array`: a 1-D or 2-D buffer of int32, or such a CPU tensor.
    #[inline]
    pub fn with<T>(
        array: &Bound<'_, PyAny>,
        then: impl FnOnce(&mut Self) -> PyResult<T>,
    ) -> PyResult<T> {
        struct Release<'a>(&'a mut ffi::Py_buffer);
        impl Drop for Release<'_> {
            fn drop(&mut self) {
                // SAFETY: the view was filled, has not moved, and the thread is attached.
                unsafe { ffi::PyBuffer_Release(self.0) }
            }
        }
        let converted;
        // SAFETY: `array` is a live object, and the thread is attached.
        let exporter = if unsafe { ffi::PyObject_CheckBuffer(array.as_ptr()) } != 0 {
            array
        } else {
            converted = numpy_view(array)?;
            &converted
        };
        let mut view = MaybeUninit::uninit();
        // SAFETY: as above. The call fills the view if it succeeds.
        let view = unsafe {
            if ffi::PyObject_GetBuffer(exporter.as_ptr(), view.as_mut_ptr(), ffi::PyBUF_RECORDS)
                != 0
            {
                return Err(PyErr::fetch(array.py()));
            }
            Release(view.assume_init_mut())
        };
        then(&mut Self::of(view.0)?)
    }

    #[inline]
    fn of(view: &ffi::Py_buffer) -> PyResult<Self> {
        // SAFETY: a format is a C string that lives as long as its view.
        let format = (!view.format.is_null()).then(|| unsafe { CStr::from_ptr(view.format) });
        let is_integer = matches!(
            format.map(CStr::to_bytes),
            Some([b'i' | b'I' | b'l' | b'L'] | [b'@' | b'=' | b'<', b'i' | b'I' | b'l' | b'L'])
        );
        if !is_integer || view.itemsize != 4 {
            return Err(PyTypeError::new_err("a bitmask must be an array of int32"));
        }
        if !(1..=2).contains(&view.ndim) {
            return Err(PyValueError::new_err("a bitmask must have one or two dimensions"));
        }
        // SAFETY: the view was asked for its shape and strides, of which it has `ndim` each. ctypes
        // gives no strides, which stands for C order.
        let (shape, strides) = unsafe {
            let read = |values| slice::from_raw_parts(values, view.ndim as usize);
            (read(view.shape), (!view.strides.is_null()).then(|| read(view.strides)))
        };
        let (rows, words) = if let &[rows, words] = shape { (rows, words) } else { (1, shape[0]) };
        let (row_stride, word_stride) = match strides {
            Some(&[row_stride, word_stride]) => (row_stride, word_stride),
            Some(&[word_stride]) => (0, word_stride),
            _ => (4 * words, 4),
        };
        let first = view.buf.cast::<u32>();
        if words == 0
            || (word_stride != 4 && words > 1)
            || row_stride % 4 != 0
            || !first.is_aligned()
        {
            let message = "a bitmask's rows must be contiguous, aligned and not empty";
            return Err(PyValueError::new_err(message));
        }
        Ok(Self { first, rows: rows as usize, words: words as usize, row_stride: row_stride / 4 })
    }

    /// Refuses a row that does not exist, or that is shorter than `words`.
    #[inline]
    pub fn check(&self, row: isize, words: usize) -> PyResult<usize> {
        if !(0..self.rows as isize).contains(&row) {
            let message = format!("the bitmask has {} rows, so no row {row}", self.rows);
            return Err(PyIndexError::new_err(message));
        }
        if self.words < words {
            let message = format!("a bitmask row needs {words} words, and has {}", self.words);
            return Err(PyValueError::new_err(message));
        }
        Ok(row as usize)
    }

    /// Starts to fetch each page of a row, if it exists.
    #[inline]
    pub fn prefetch(&mut self, row: isize) {
        if (0..self.rows as isize).contains(&row) {
            cfgzip_runtime::cpu::prefetch_pages(self.row(row as usize));
        }
    }

    #[inline]
    pub fn row(&mut self, row: usize) -> &mut [u32] {
        assert!(row < self.rows);
        // SAFETY: `of` checked the layout, and the row exists. As with any call that writes to an
        // array, its caller keeps other threads from it meanwhile.
        unsafe {
            slice::from_raw_parts_mut(self.first.offset(row as isize * self.row_stride), self.words)
        }
    }
}

/// A torch tensor exports no buffer, but its `numpy()` shares its memory.
#[cold]
fn numpy_view<'py>(array: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    match array.getattr_opt(intern!(array.py(), "numpy"))? {
        Some(method) => method.call0(),
        None => Err(PyTypeError::new_err(format!(
            "a bitmask must be an array of int32, not {}",
            array.get_type().name()?
        ))),
    }
}
