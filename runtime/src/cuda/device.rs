//! A GPU's primary context, with the kernels loaded into it.

use core::ffi::{CStr, c_int, c_void};
use core::ptr;
use std::sync::Arc;

use super::driver::{Driver, Handle};
use super::error::require;
use super::layout::{MAX_ROWS, THREADS, TILE};
use super::{Bitmasks, CudaError, Logits, Result, Stream};
use crate::sampler::{check_bitmask, check_len};

const PTX: &str = concat!(include_str!("kernels/kernels.ptx"), "\0");
const OLDEST_DRIVER: c_int = 12_000;
const OLDEST_CAPABILITY: (c_int, c_int) = (7, 5);
/// As many as the kernels' launch bounds promise room for.
const BLOCKS_PER_MULTIPROCESSOR: u32 = 8;

const MULTIPROCESSOR_COUNT: u32 = 16;
const CAPABILITY_MAJOR: u32 = 75;
const CAPABILITY_MINOR: u32 = 76;

#[derive(Clone, Copy)]
pub(super) enum Kernel {
    MaskRows,
    MaskBitmasks,
    SamplePeak,
    SampleSweep,
    SampleDraw,
}

const KERNEL_NAMES: [&CStr; 5] =
    [c"mask_rows", c"mask_bitmasks", c"sample_peak", c"sample_sweep", c"sample_draw"];

/// A GPU with the kernels loaded. Clones share it.
#[derive(Clone)]
pub struct Device(Arc<Context>);

struct Context {
    driver: &'static Driver,
    device: c_int,
    handle: Handle,
    module: Handle,
    kernels: [Handle; KERNEL_NAMES.len()],
    multiprocessors: u32,
}

/// Keeps the context current on this thread, and then restores the caller's.
pub(super) struct Entered {
    pub(super) driver: &'static Driver,
    kernels: [Handle; KERNEL_NAMES.len()],
}

impl Device {
    /// Opens the GPU that CUDA numbers `ordinal`. The driver compiles the kernels the first time,
    /// and caches them on disk.
    pub fn open(ordinal: u32) -> Result<Self> {
        let driver = Driver::get()?;
        let (mut version, mut device, mut handle) = (0, 0, 0);
        let (mut major, mut minor, mut multiprocessors) = (0, 0, 0);
        // SAFETY: these calls only write through the references that they are given.
        unsafe {
            driver.version(&mut version)?;
            if version < OLDEST_DRIVER {
                return Err(CudaError::OldDriver(version));
            }
            driver.init(0)?;
            driver.device(&mut device, ordinal.try_into().unwrap_or(c_int::MAX))?;
            driver.attribute(&mut major, CAPABILITY_MAJOR, device)?;
            driver.attribute(&mut minor, CAPABILITY_MINOR, device)?;
            if (major, minor) < OLDEST_CAPABILITY {
                return Err(CudaError::OldDevice(major, minor));
            }
            driver.attribute(&mut multiprocessors, MULTIPROCESSOR_COUNT, device)?;
            driver.retain_context(&mut handle, device)?;
        }
        let (kernels, multiprocessors) = (Default::default(), multiprocessors as u32);
        let mut context = Context { driver, device, handle, module: 0, kernels, multiprocessors };
        context.load_kernels()?;
        Ok(Self(Arc::new(context)))
    }

    /// Sets to minus infinity the logits whose bits are clear, and those past the bitmasks' end.
    /// It is one launch, and can be captured in a graph.
    ///
    /// # Safety
    /// `logits`, `bitmasks` and its indices must be memory of this device, which nothing else
    /// changes or frees until the stream has done the work.
    pub unsafe fn apply_bitmasks(
        &self,
        logits: &Logits,
        bitmasks: &Bitmasks,
        stream: Stream,
    ) -> Result<()> {
        check_bitmask(logits.0.width as usize, bitmasks.layout.words as usize)?;
        if bitmasks.index_count.is_none() {
            check_len("bitmask rows", bitmasks.layout.rows as usize, logits.0.rows as usize)?;
        }
        let rows = bitmasks.index_count.unwrap_or(logits.0.rows);
        require(rows as usize <= MAX_ROWS, "the number of rows", "at most 65535")?;
        let grid = [self.slices(rows, logits.0.width), rows];
        let arguments = [argument(&logits.0), argument(&bitmasks.layout)];
        // SAFETY: these are the kernel's parameters, and the caller vouches for the memory.
        unsafe { self.enter()?.launch(Kernel::MaskBitmasks, grid, &arguments, stream) }
    }

    /// How many blocks share a row: as many as fill the chip once, if the row has the work.
    pub(super) fn slices(&self, rows: u32, width: u32) -> u32 {
        let blocks = self.0.multiprocessors * BLOCKS_PER_MULTIPROCESSOR;
        (blocks / rows.max(1)).clamp(1, width.div_ceil(TILE).min(THREADS))
    }

    pub(super) fn enter(&self) -> Result<Entered> {
        self.0.enter()
    }

    pub(super) fn shares_memory_with(&self, other: &Self) -> bool {
        self.0.handle == other.0.handle
    }
}

impl core::fmt::Debug for Device {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.debug_tuple("Device").field(&self.0.device).finish()
    }
}

impl Context {
    fn enter(&self) -> Result<Entered> {
        // SAFETY: the context is retained until `self` is dropped.
        unsafe { self.driver.push_context(self.handle)? };
        Ok(Entered { driver: self.driver, kernels: self.kernels })
    }

    fn load_kernels(&mut self) -> Result<()> {
        let _entered = self.enter()?;
        // SAFETY: the context is current, and the PTX and the names end in a NUL.
        unsafe {
            self.driver.load_module(&mut self.module, PTX.as_ptr().cast())?;
            for (kernel, name) in self.kernels.iter_mut().zip(KERNEL_NAMES) {
                self.driver.function(kernel, self.module, name.as_ptr())?;
            }
        }
        Ok(())
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.module != 0
            && let Ok(entered) = self.enter()
        {
            // SAFETY: the module is ours, and `release` waits for the kernels that still run.
            entered.release(|driver| unsafe { driver.unload_module(self.module) });
        }
        // SAFETY: this gives back the reference that `open` took.
        let _ = unsafe { self.driver.release_context(self.device) };
    }
}

impl Entered {
    /// Launches `[slices, rows]` blocks, unless there are no rows.
    ///
    /// # Safety
    /// `arguments` must point to the kernel's parameters, and those to memory that it may use.
    pub(super) unsafe fn launch(
        &self,
        kernel: Kernel,
        [slices, rows]: [u32; 2],
        arguments: &[*const c_void],
        stream: Stream,
    ) -> Result<()> {
        if rows == 0 {
            return Ok(());
        }
        let (kernel, arguments) = (self.kernels[kernel as usize], arguments.as_ptr());
        // SAFETY: the caller vouches for the arguments, which the driver copies before it returns.
        unsafe {
            let none = ptr::null();
            self.driver.launch(kernel, slices, rows, 1, THREADS, 1, 1, 0, stream.0, arguments, none)
        }
    }

    pub(super) fn is_capturing(&self, stream: Stream) -> Result<bool> {
        let mut status = 0;
        // SAFETY: a `Stream` exists, and the call only writes `status`.
        unsafe { self.driver.capture_status(stream.0, &mut status)? };
        Ok(status != 0)
    }

    pub(super) fn refuse_capture(&self, stream: Stream, call: &'static str) -> Result<()> {
        if self.is_capturing(stream)? { Err(CudaError::Capturing(call)) } else { Ok(()) }
    }

    /// Frees something once no stream can still be using it. If the wait fails it is leaked.
    pub(super) fn release(&self, free: impl FnOnce(&Driver) -> Result<()>) {
        // SAFETY: the context is current.
        let _ = unsafe { self.driver.synchronize() }.and_then(|()| free(self.driver));
    }
}

impl Drop for Entered {
    fn drop(&mut self) {
        // SAFETY: this undoes the push of `enter`; an `Entered` never leaves the function that made it.
        let _ = unsafe { self.driver.pop_context(&mut 0) };
    }
}

pub(super) fn argument<T>(value: &T) -> *const c_void {
    ptr::from_ref(value).cast()
}
