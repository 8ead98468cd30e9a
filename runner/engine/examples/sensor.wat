;; Reads a thermometer through the host, and prints whether the room is warm.
(module
  (import "sensor" "celsius" (func $celsius (result f32)))
  (import "wasi_snapshot_preview1" "fd_write" (func $fd_write (param i32 i32 i32 i32) (result i32)))
  (memory (export "memory") 1)
  (data (i32.const 16) "warm\ncold\n")
  (func (export "_start")
    ;; One buffer of five bytes, described at address 0.
    (i32.store (i32.const 0)
      (select (i32.const 16) (i32.const 21) (f32.gt (call $celsius) (f32.const 20))))
    (i32.store (i32.const 4) (i32.const 5))
    (drop (call $fd_write (i32.const 1) (i32.const 0) (i32.const 1) (i32.const 8)))))
