#![no_main]

libfuzzer_sys::fuzz_target!(|file: &[u8]| -> libfuzzer_sys::Corpus {
    cfgzip_fuzz::vocabulary(file, b"\x0A")
});
