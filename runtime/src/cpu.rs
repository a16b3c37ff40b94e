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
