;; Grows four memories by 6 MiB each, and fails if one is refused. Each alone fits a limit of 16Mi.
(module
  (memory $a 0) (memory $b 0) (memory $c 0) (memory $d 0)
  (func $insist (param $result i32)
    (if (i32.lt_s (local.get $result) (i32.const 0)) (then unreachable)))
  (func (export "_start")
    (call $insist (memory.grow $a (i32.const 96)))
    (call $insist (memory.grow $b (i32.const 96)))
    (call $insist (memory.grow $c (i32.const 96)))
    (call $insist (memory.grow $d (i32.const 96)))))
