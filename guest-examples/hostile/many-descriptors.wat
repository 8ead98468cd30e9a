;; A component that opens `/` until it is refused. It fails if that was after exactly 256, and
;; traps otherwise. (hostile-component.wasm cannot show this: its adapter stops at 128.)
(component
  (import "wasi:filesystem/types@0.2.0" (instance $types
    (export "descriptor" (type $descriptor (sub resource)))
    (type $all-errors (enum "access" "would-block" "already" "bad-descriptor" "busy" "deadlock"
      "quota" "exist" "file-too-large" "illegal-byte-sequence" "in-progress" "interrupted" "invalid"
      "io" "is-directory" "loop" "too-many-links" "message-size" "name-too-long" "no-device"
      "no-entry" "no-lock" "insufficient-memory" "insufficient-space" "not-directory" "not-empty"
      "not-recoverable" "unsupported" "no-tty" "no-such-device" "overflow" "not-permitted" "pipe"
      "read-only" "invalid-seek" "text-file-busy" "cross-device"))
    (export "error-code" (type $error (eq $all-errors)))
    (type $all-lookups (flags "symlink-follow"))
    (export "path-flags" (type $lookup (eq $all-lookups)))
    (type $all-ways (flags "create" "directory" "exclusive" "truncate"))
    (export "open-flags" (type $how (eq $all-ways)))
    (type $all-accesses (flags "read" "write" "file-integrity-sync" "data-integrity-sync"
      "requested-write-sync" "mutate-directory"))
    (export "descriptor-flags" (type $access (eq $all-accesses)))
    (export "[method]descriptor.open-at" (func (param "self" (borrow $descriptor))
      (param "path-flags" $lookup) (param "path" string) (param "open-flags" $how)
      (param "flags" $access) (result (result (own $descriptor) (error $error)))))))
  (alias export $types "descriptor" (type $descriptor))
  (import "wasi:filesystem/preopens@0.2.0" (instance $preopens
    (export "get-directories" (func (result (list (tuple (own $descriptor) string)))))))
  (core module $heap
    (memory (export "memory") 1)
    (global $free (mut i32) (i32.const 1024))
    (func (export "realloc") (param i32 i32 i32 i32) (result i32)
      (global.set $free (i32.add (global.get $free) (i32.const 64)))
      (global.get $free)))
  (core instance $heap (instantiate $heap))
  (alias core export $heap "memory" (core memory $memory))
  (alias core export $heap "realloc" (core func $realloc))
  (core func $folders
    (canon lower (func $preopens "get-directories") (memory $memory) (realloc $realloc)))
  (core func $open (canon lower (func $types "[method]descriptor.open-at") (memory $memory)))
  (core module $guest
    (import "heap" "memory" (memory 1))
    (import "host" "folders" (func $folders (param i32)))
    (import "host" "open" (func $open (param i32 i32 i32 i32 i32 i32 i32)))
    (data (i32.const 16) ".")
    (func (export "run") (result i32) (local $root i32) (local $tries i32)
      (call $folders (i32.const 0))
      (local.set $root (i32.load (i32.load (i32.const 0))))
      (loop $again
        (local.set $tries (i32.add (local.get $tries) (i32.const 1)))
        (call $open (local.get $root) (i32.const 0) (i32.const 16) (i32.const 1)
          (i32.const 0) (i32.const 1) (i32.const 0))
        (br_if $again (i32.eqz (i32.load8_u (i32.const 0)))))
      (if (i32.ne (local.get $tries) (i32.const 257)) (then unreachable))
      (i32.const 1)))
  (core instance $guest (instantiate $guest
    (with "heap" (instance $heap))
    (with "host" (instance (export "folders" (func $folders)) (export "open" (func $open))))))
  (func $run (result (result)) (canon lift (core func $guest "run")))
  (instance $run (export "run" (func $run)))
  (export "wasi:cli/run@0.2.0" (instance $run)))
