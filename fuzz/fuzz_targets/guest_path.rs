//! Whatever path a guest gives, what reaches the host has no `..` and is not absolute.

#![no_main]

// The module is private, and building its crate would build wasmtime.
#[path = "../../runner/sandbox/src/fs/path.rs"]
mod path;

libfuzzer_sys::fuzz_target!(|texts: (&str, &str)| {
    let Ok(folder) = path::join("", texts.0) else { return };
    let Ok(clean) = path::join(&folder, texts.1) else { return };
    assert!(clean.len() <= path::PATH_BYTES_MAX && !clean.contains('\0'));
    for text in [Some(&*clean), path::inside(&clean, &folder)].into_iter().flatten() {
        assert!(text.is_empty() || text.split('/').all(|name| !matches!(name, "" | "." | "..")));
    }
});
