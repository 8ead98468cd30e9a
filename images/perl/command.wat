;; Makes a WASI command of zeroperl, which is a library: it has no `_start`, and imports a callback.
;; build.sh merges the two, with this module under the name "env".
(module
  (import "perl" "memory" (memory 1))
  (import "perl" "_initialize" (func $initialize))
  (import "perl" "malloc" (func $malloc (param i32) (result i32)))
  (import "perl" "zeroperl_init_with_args" (func $perl_main (param i32 i32) (result i32)))
  (import "perl" "zeroperl_flush" (func $flush (result i32)))
  (import "perl" "zeroperl_shutdown" (func $shutdown))
  (import "wasi_snapshot_preview1" "args_sizes_get" (func $args_sizes_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "args_get" (func $args_get (param i32 i32) (result i32)))
  (import "wasi_snapshot_preview1" "proc_exit" (func $proc_exit (param i32)))

  ;; Perl calls this only for functions that an embedder has registered, and there are none.
  (func (export "call_host_function") (param i32 i32 i32) (result i32)
    unreachable)

  (func (export "_start")
    (local $sizes i32) (local $argc i32) (local $argv i32) (local $argv_end i32) (local $code i32)
    (call $initialize)

    (local.set $sizes (call $malloc (i32.const 8)))
    (drop (call $args_sizes_get (local.get $sizes) (i32.add (local.get $sizes) (i32.const 4))))
    (local.set $argc (i32.load (local.get $sizes)))
    (local.set $argv_end (i32.mul (local.get $argc) (i32.const 4)))
    (local.set $argv (call $malloc (i32.add (local.get $argv_end) (i32.const 4))))
    (drop (call $args_get (local.get $argv) (call $malloc (i32.load offset=4 (local.get $sizes)))))
    (i32.store (i32.add (local.get $argv) (local.get $argv_end)) (i32.const 0))

    (local.set $code (call $perl_main (local.get $argc) (local.get $argv)))
    (drop (call $flush))
    (call $shutdown)
    (call $proc_exit (local.get $code))))
