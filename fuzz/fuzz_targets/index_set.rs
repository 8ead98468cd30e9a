//! A set of indexes prints as text that parses to the same value.

#![no_main]

use runner_manifest::IndexSet;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(value) = text.parse::<IndexSet>() {
        assert_eq!(value.to_string().parse::<IndexSet>().ok(), Some(value));
    }
});
