#![no_main]

libfuzzer_sys::fuzz_target!(|patches: &[u8]| cfgzip_fuzz::artifact(patches));
