#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    tenrun_safety::Target::named("image").accepts(bytes);
});
