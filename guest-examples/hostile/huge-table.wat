;; Grows a table until it is refused, and then fails.
(module
  (table $table 0 funcref)
  (func (export "_start")
    (loop $again
      (br_if $again
        (i32.ge_s (table.grow $table (ref.null func) (i32.const 100000)) (i32.const 0))))
    unreachable))
