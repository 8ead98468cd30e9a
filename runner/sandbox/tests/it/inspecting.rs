//! What is refused before compiling, and what is counted.

use runner_sandbox::{MemoryLayout, ModuleKind, inspect};

use crate::rig::{artifact, example};

fn refusal(module: impl AsRef<[u8]>) -> String {
    match inspect(module.as_ref()) {
        Ok(info) => info.check_imports(&[]).expect_err("it was accepted").to_string(),
        Err(error) => error.to_string(),
    }
}

fn command(fields: &str) -> String {
    format!(r#"(module {fields} (func (export "_start")))"#)
}

#[test]
fn each_refusal_names_its_cause() {
    let wasi = |rest| command(&format!(r#"(import "wasi_snapshot_preview1" {rest})"#));
    let cases = [
        (String::new(), "not a WebAssembly module"),
        ("#!/bin/sh".to_owned(), "not a WebAssembly module"),
        ("(module\n  (fnuc))".to_owned(), "at line 2:4"),
        ("(module)".to_owned(), "does not export `_start`"),
        (r#"(module (func (export "_initialize")))"#.to_owned(), "a WASI reactor"),
        (r#"(module (func (export "_start") (param i32)))"#.to_owned(), "take and return nothing"),
        ("(component)".to_owned(), "does not export wasi:cli/run"),
        (command(r#"(import "env" "js\1b" (func))"#), r"imports `env.js\u{1b}`"),
        (command(r#"(import "env" "memory" (memory 1))"#), "imports `env.memory`"),
        (wasi(r#""sock_open" (func)"#), "imports `wasi_snapshot_preview1.sock_open`"),
        (wasi(r#""fd_write" (func)"#), "`fd_write` with the wrong parameters"),
        (command("(memory 1 1 shared)"), "threads"),
        (command("(memory i64 1)"), "64-bit memory"),
        (command("(func try catch_all end)"), "legacy form of exceptions"),
        (command("(func (result i32))"), "not valid WebAssembly"),
        (command(&"(memory 0)".repeat(17)), "more than 16 memories"),
        (command("(table 3000000 funcref)"), "elements in a table"),
        (command(&" ".repeat(5 << 20)), "larger than 4 MiB"),
    ];
    for (module, cause) in cases {
        let message = refusal(&module);
        assert!(message.contains(cause), "{module:.80} gave: {message}");
    }
}

#[test]
fn precompiled_and_truncated_modules_are_refused() {
    let module = example("hello/hello.wasm");
    assert!(refusal(artifact(&module, MemoryLayout::Compact)).contains("precompiled"));
    assert!(refusal(&module[..module.len() / 2]).contains("not valid WebAssembly"));
}

#[test]
fn a_component_is_told_which_interface_is_lacking() {
    let socket = String::from_utf8(example("hostile/open-socket.wat")).unwrap();
    let message = refusal(socket.replace("wasi:sockets/tcp@", "wasi:http/types@"));
    assert!(message.contains("`wasi:http/types@0.2.0`"), "{message}");
}

/// A component in which each of `levels` instantiates the one inside it twice.
fn doubling(levels: usize) -> String {
    let innermost =
        "(component (core module (memory 2) (table 8 funcref)) (core instance (instantiate 0)))";
    let twice = "(instance (instantiate 0)) (instance (instantiate 0))";
    let nested =
        (1..levels).fold(innermost.to_owned(), |inner, _| format!("(component {inner} {twice})"));
    let wrapper = String::from_utf8(example("hostile/as-component.wat")).unwrap();
    wrapper
        .replace("(;...;)", r#"(func (export "_start"))"#)
        .replace("(component\n", &format!("(component {nested} {twice}\n"))
}

#[test]
fn nested_instances_are_added_up() {
    let info = inspect(doubling(3).as_bytes()).unwrap();
    assert_eq!((info.kind, info.memories, info.tables), (ModuleKind::Component, 8, 8));
    assert_eq!(info.declared_memory_bytes, 8 * (2 * 65536 + 8 * 8));
    assert!(refusal(doubling(70)).contains("more than 256 instances"));
}

#[test]
fn a_mass_of_globals_counts_as_memory() {
    let info = inspect(command(&"(global i32 (i32.const 0))".repeat(100_000)).as_bytes()).unwrap();
    assert!(info.declared_memory_bytes > 2_000_000, "{info:?}");
}
