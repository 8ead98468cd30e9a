//! A label selector prints as text that parses to the same value.

#![no_main]

use runner_manifest::LabelSelector;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(value) = text.parse::<LabelSelector>() {
        assert_eq!(value.to_string().parse::<LabelSelector>().ok(), Some(value));
    }
});
