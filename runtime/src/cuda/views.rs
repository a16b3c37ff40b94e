//! Descriptions of the caller's streams and device memory. None of them owns anything.

use super::error::require;
use super::layout::{self, MAX_ROWS};
use super::{Result, driver::Handle};
use crate::sampler::check_width;

/// A CUDA stream of the device's primary context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream(pub(super) Handle);

impl Stream {
    /// The legacy default stream.
    pub const DEFAULT: Self = Self(0);

    /// A `CUstream` or `cudaStream_t`, such as `torch.cuda.current_stream().cuda_stream`.
    ///
    /// # Safety
    /// The stream must exist for as long as this value is used.
    pub unsafe fn from_raw(handle: usize) -> Self {
        Self(handle)
    }
}

/// The type of a logit.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Element {
    /// IEEE single precision.
    F32,
    /// IEEE half precision.
    F16,
    /// bfloat16.
    Bf16,
}

/// Rows of logits in device memory.
#[derive(Clone, Copy, Debug)]
pub struct Logits(pub(super) layout::Logits);

impl Logits {
    /// `shape` is `[rows, width]`, and rows start `row_stride` elements apart. They need only the
    /// alignment of an element, but are read faster at multiples of 16 bytes.
    pub fn new(
        address: u64,
        element: Element,
        shape: [usize; 2],
        row_stride: usize,
    ) -> Result<Self> {
        let [rows, width] = shape;
        check_width(width)?;
        let size = if element == Element::F32 { 4 } else { 2 };
        check_matrix("the logits", address, size, shape, row_stride)?;
        Ok(Self(layout::Logits {
            data: address,
            row_stride: row_stride as u64,
            rows: rows as u32,
            width: width as u32,
            element: element as u32,
            padding: 0,
        }))
    }
}

/// Standard token bitmasks in device memory: 32-bit words, lowest bit first, 1 = allowed.
#[derive(Clone, Copy, Debug)]
pub struct Bitmasks {
    pub(super) layout: layout::Bitmasks,
    pub(super) index_count: Option<u32>,
}

impl Bitmasks {
    /// `shape` is `[rows, words]`, and rows start `row_stride` words apart.
    pub fn new(address: u64, shape: [usize; 2], row_stride: usize) -> Result<Self> {
        check_matrix("the bitmasks", address, 4, shape, row_stride)?;
        let [rows, words] = shape.map(|len| len as u32);
        let row_stride = row_stride as u64;
        let layout = layout::Bitmasks { data: address, indices: 0, row_stride, rows, words };
        Ok(Self { layout, index_count: None })
    }

    /// Masks only the rows named by `count` 32-bit integers in device memory. An index names the
    /// same row of the bitmasks and of the logits; one that is outside either is skipped.
    pub fn with_indices(mut self, address: u64, count: usize) -> Result<Self> {
        require(count <= MAX_ROWS, "the number of indices", "at most 65535")?;
        if count > 0 {
            check_address("the indices", address, 4)?;
        }
        self.layout.indices = address;
        self.index_count = Some(count as u32);
        Ok(self)
    }
}

pub(super) fn check_address(name: &'static str, address: u64, size: u64) -> Result<()> {
    let holds = address != 0 && address.is_multiple_of(size);
    require(holds, name, "at an address that is not null and is aligned for their type")
}

fn check_matrix(
    name: &'static str,
    address: u64,
    size: u64,
    [rows, width]: [usize; 2],
    row_stride: usize,
) -> Result<()> {
    check_address(name, address, size)?;
    let fits = |len| (1..=i32::MAX as usize).contains(&len);
    require(fits(rows) && fits(width), name, "from 1 to 2^31 - 1 long in each dimension")?;
    require(rows == 1 || row_stride >= width, "the row stride", "at least the width of a row")
}
