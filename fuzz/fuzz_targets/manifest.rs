//! Any bytes give objects or a message, never a panic.

#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Err(diagnostics) = runner_manifest::parse("fuzz.yaml", bytes) {
        assert!(!diagnostics.to_string().is_empty());
    }
});
