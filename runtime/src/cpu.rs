//! Choosing instructions at run time, so that one build is fast on every x86-64.

/// Runs `work`, compiled for AVX2 and the bit-counting instructions if the processor has them.
/// Only code that is inlined into `work` is compiled in that way.
#[inline(always)]
pub fn widened<T>(work: impl FnOnce() -> T) -> T {
    #[cfg(target_arch = "x86_64")]
    {
        cpufeatures::new!(features, "avx2", "bmi1", "bmi2", "popcnt");

        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn run<T>(work: impl FnOnce() -> T) -> T {
            work()
        }

        if features::get() {
            // SAFETY: the processor has each feature that `run` enables.
            return unsafe { run(work) };
        }
    }
    work()
}

/// Starts to bring `item` into the cache, without waiting for it.
#[inline(always)]
pub(crate) fn prefetch<T: ?Sized>(item: &T) {
    prefetch_start(item, size_of_val(item));
}

/// The same for so many bytes from its start on.
#[inline(always)]
pub(crate) fn prefetch_start<T: ?Sized>(item: &T, bytes: usize) {
    let start = core::ptr::from_ref(item).cast::<i8>();
    for line in 0..bytes.div_ceil(64) {
        prefetch_line(start.wrapping_add(64 * line));
    }
    // An item that starts inside a line can reach into one more. A small one seldom does.
    if bytes > 16 {
        prefetch_line(start.wrapping_add(bytes - 1));
    }
}

/// Starts to fetch the first lines of each page of `words`. The processor then knows where the
/// pages are, and goes on from those lines by itself.
#[inline(always)]
pub fn prefetch_pages(words: &[u32]) {
    const PAGE: usize = 4096;
    let start = words.as_ptr().cast::<i8>();
    for at in (0..size_of_val(words)).step_by(PAGE) {
        prefetch_line(start.wrapping_add(at));
        prefetch_line(start.wrapping_add(at + 64));
    }
}

/// Stable Rust can do this only on x86-64.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
fn prefetch_line(address: *const i8) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 has SSE, and a prefetch of any address changes nothing but the caches.
    unsafe {
        core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T0 }>(address)
    }
}
