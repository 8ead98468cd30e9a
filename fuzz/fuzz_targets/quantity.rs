//! A quantity prints as text that parses to the same value.

#![no_main]

use runner_manifest::Quantity;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(value) = text.parse::<Quantity>() {
        assert_eq!(value.to_string().parse::<Quantity>().ok(), Some(value));
    }
});
