#![no_main]

libfuzzer_sys::fuzz_target!(|input: &[u8]| mission_runtime_fuzz::checks::ingest::check(input));
