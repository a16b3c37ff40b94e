//! Device memory and pinned host memory that we own. Dropping either waits for the device.

use core::ops::Range;
use core::{ptr, slice};

use super::device::Entered;
use super::driver::Handle;
use super::{Device, Result, Stream};

const EVENT_WITHOUT_TIMING: u32 = 2;

pub(super) struct DeviceMemory {
    pub(super) device: Device,
    pub(super) address: u64,
}

impl DeviceMemory {
    /// Uninitialised, and aligned to 256 bytes.
    pub(super) fn new(device: &Device, bytes: usize) -> Result<Self> {
        let mut address = 0;
        // SAFETY: the call only writes `address`.
        unsafe { device.enter()?.driver.allocate(&mut address, bytes)? };
        Ok(Self { device: device.clone(), address })
    }

    /// A copy of `bytes` that is ready for use on any stream.
    pub(super) fn holding(device: &Device, bytes: &[u8]) -> Result<Self> {
        let memory = Self::new(device, bytes.len())?;
        let entered = device.enter()?;
        // SAFETY: both sides have `bytes.len()` bytes.
        unsafe {
            entered.driver.write(memory.address, bytes.as_ptr().cast(), bytes.len())?;
            // That copy returns once it is staged, and non-blocking streams do not wait for it.
            entered.driver.await_stream(Stream::DEFAULT.0)?;
        }
        Ok(memory)
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        if let Ok(entered) = self.device.enter() {
            // SAFETY: the memory is ours, and `release` waits until it is out of use.
            entered.release(|driver| unsafe { driver.free(self.address) });
        }
    }
}

/// Pinned words. The host can reach them only when no copy is in flight.
pub(super) struct Pinned {
    device: Device,
    words: *mut u32,
    len: usize,
    /// Recorded after the last copy.
    copied: Handle,
    in_flight: bool,
}

// SAFETY: the words are owned, and are reached only through `&mut self`.
unsafe impl Send for Pinned {}
// SAFETY: as above.
unsafe impl Sync for Pinned {}

impl Pinned {
    pub(super) fn new(device: &Device, len: usize) -> Result<Self> {
        let (entered, mut address) = (device.enter()?, ptr::null_mut());
        // SAFETY: the calls write only `address`, the `len` words there, and `copied`.
        unsafe {
            entered.driver.allocate_pinned(&mut address, len * 4, 0)?;
            let (device, words) = (device.clone(), address.cast::<u32>());
            words.write_bytes(0, len);
            let mut pinned = Self { device, words, len, copied: 0, in_flight: false };
            entered.driver.create_event(&mut pinned.copied, EVENT_WITHOUT_TIMING)?;
            Ok(pinned)
        }
    }

    /// The words, once the last copy is done.
    pub(super) fn words(&mut self) -> Result<&mut [u32]> {
        if self.in_flight {
            // SAFETY: the event is ours.
            unsafe { self.device.enter()?.driver.await_event(self.copied)? };
            self.in_flight = false;
        }
        // SAFETY: the `len` words are initialised and ours, and the device is not using them.
        Ok(unsafe { slice::from_raw_parts_mut(self.words, self.len) })
    }

    /// Copies these words to the same offsets from `address`.
    ///
    /// # Safety
    /// That device memory must be there until the copy is done, and `stream` must not be capturing.
    pub(super) unsafe fn upload(
        &mut self,
        entered: &Entered,
        words: Range<usize>,
        address: u64,
        stream: Stream,
    ) -> Result<()> {
        let to = address + 4 * words.start as u64;
        let from = &self.words()?[words];
        // SAFETY: the source is in bounds, and stays untouched until `copied`.
        unsafe { entered.driver.upload(to, from.as_ptr().cast(), from.len() * 4, stream.0)? };
        self.record(entered, stream)
    }

    /// Copies `len` words from `address` to the start.
    ///
    /// # Safety
    /// As for [`upload`](Self::upload). An earlier copy must be done, or come first on `stream`.
    pub(super) unsafe fn download(
        &mut self,
        entered: &Entered,
        len: usize,
        address: u64,
        stream: Stream,
    ) -> Result<()> {
        // SAFETY: the target is in bounds, and stays untouched until `copied`.
        unsafe {
            entered.driver.download(self.words.cast(), address, len.min(self.len) * 4, stream.0)?
        };
        self.record(entered, stream)
    }

    fn record(&mut self, entered: &Entered, stream: Stream) -> Result<()> {
        self.in_flight = true;
        // SAFETY: the event is ours, and a `Stream` exists.
        unsafe { entered.driver.record_event(self.copied, stream.0) }
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        if let Ok(entered) = self.device.enter() {
            // SAFETY: both are ours, and `release` waits until they are out of use.
            entered.release(|driver| unsafe {
                driver.free_pinned(self.words.cast())?;
                if self.copied == 0 { Ok(()) } else { driver.destroy_event(self.copied) }
            });
        }
    }
}
