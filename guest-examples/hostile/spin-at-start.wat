;; Spins while it is being instantiated, before its entry point is called.
(module
  (func $spin (loop $again (br $again)))
  (start $spin)
  (func (export "_start")))
