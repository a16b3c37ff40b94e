//! Why work on the GPU failed.

use core::fmt;
use std::string::String;

use crate::MatchError;
use crate::sampler::SampleError;

/// Why work on the GPU failed.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CudaError {
    /// The NVIDIA driver could not be loaded, for this reason.
    NoDriver(String),
    /// The driver is older than CUDA 12.0. It gave this version, as `1000 * major + 10 * minor`.
    OldDriver(i32),
    /// The GPU's compute capability is this, which is below 7.5.
    OldDevice(i32, i32),
    /// A call into the driver failed.
    #[non_exhaustive]
    Driver {
        /// The function.
        call: &'static str,
        /// Its `CUresult`.
        code: u32,
        /// The driver's name for that code.
        name: String,
    },
    /// This call involves the host, so it cannot be captured in a graph.
    Capturing(&'static str),
    /// The batch already holds its largest number of rows, which is this.
    BatchFull(usize),
    /// A row was given a class map from other tables than its mask's, or from another device.
    WrongClassMap,
    /// A row names a row of logits that does not exist.
    NoSuchRow,
    /// An argument is wrong, or a row has no token to give.
    Sample(SampleError),
}

impl fmt::Display for CudaError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NoDriver(reason) => write!(f, "the NVIDIA driver could not be loaded: {reason}"),
            Self::OldDriver(version) => {
                let (major, minor) = (version / 1000, version % 1000 / 10);
                write!(f, "the driver is for CUDA {major}.{minor}, and 12.0 or later is needed")
            }
            Self::OldDevice(major, minor) => {
                write!(f, "the GPU has compute capability {major}.{minor}, and 7.5 is needed")
            }
            Self::Driver { call, code, name } => write!(f, "{call} failed with {name} ({code})"),
            Self::Capturing(call) => {
                write!(f, "{call} cannot be captured: call it outside the graph")
            }
            Self::BatchFull(rows) => write!(f, "the batch was made for at most {rows} rows"),
            Self::WrongClassMap => {
                write!(f, "the class map is not that of the mask's tables on the batch's device")
            }
            Self::NoSuchRow => write!(f, "a row index is past the last row of the logits"),
            Self::Sample(error) => error.fmt(f),
        }
    }
}

impl core::error::Error for CudaError {}

impl From<SampleError> for CudaError {
    fn from(error: SampleError) -> Self {
        Self::Sample(error)
    }
}

impl From<MatchError> for CudaError {
    fn from(error: MatchError) -> Self {
        Self::Sample(error.into())
    }
}

pub(super) fn require(
    holds: bool,
    name: &'static str,
    expected: &'static str,
) -> super::Result<()> {
    if holds { Ok(()) } else { Err(SampleError::BadParameter { name, expected }.into()) }
}
