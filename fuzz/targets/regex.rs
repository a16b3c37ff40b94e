#![no_main]

libfuzzer_sys::fuzz_target!(|text: &[u8]| cfgzip_fuzz::grammar(text, cfgzip::Format::Regex));
