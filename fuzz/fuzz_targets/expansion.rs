//! `$(VAR)` leaves unknown names alone, and doubling each `$` protects any text.

#![no_main]

use runner_manifest::Expansion;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if !text.contains("$$") {
        assert_eq!(Expansion::parse(text).fill(|_| None::<&str>), text);
    }
    assert_eq!(Expansion::parse(&text.replace('$', "$$")).fill(|_| Some("expanded")), text);
});
