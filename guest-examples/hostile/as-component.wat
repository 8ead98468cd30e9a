;; Makes a component of a module without imports: put the module's fields in place of the ellipsis.
(component
  (core module $guest (;...;))
  (core instance $guest (instantiate $guest))
  (core module $shim
    (import "guest" "_start" (func $start))
    (func (export "run") (result i32) (call $start) (i32.const 0)))
  (core instance $shim (instantiate $shim (with "guest" (instance $guest))))
  (func $run (result (result)) (canon lift (core func $shim "run")))
  (instance $run (export "run" (func $run)))
  (export "wasi:cli/run@0.2.0" (instance $run)))
