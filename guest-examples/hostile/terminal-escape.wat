;; Traps in a function whose name would clear a terminal that showed the backtrace.
(module
  (func (@name "\1b[2Jall is well") (export "_start") unreachable))
