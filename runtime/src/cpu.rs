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

/// Starts to bring `item` into the cache, without waiting for it. Stable Rust can do that only on
/// x86-64.
#[inline(always)]
pub(crate) fn prefetch<T: ?Sized>(item: &T) {
    prefetch_start(item, size_of_val(item));
}

/// The same for the first `bytes` of it.
#[inline(always)]
#[cfg_attr(not(target_arch = "x86_64"), expect(unused_variables))]
pub(crate) fn prefetch_start<T: ?Sized>(item: &T, bytes: usize) {
    #[cfg(target_arch = "x86_64")]
    // An item that starts inside a line can reach into one more. A small one seldom does.
    for offset in (0..bytes).step_by(64).chain((bytes > 16).then(|| bytes - 1)) {
        use core::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
        let line = core::ptr::from_ref(item).cast::<i8>().wrapping_add(offset);
        // SAFETY: every x86-64 has SSE, and a prefetch changes nothing but the caches.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(line) };
    }
}
