#![no_main]

libfuzzer_sys::fuzz_target!(|part: &[u8]| cfgzip_fuzz::manifest(part));
