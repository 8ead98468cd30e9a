;; Builds an endless list on the GC heap.
(module
  (type $bytes (array i8))
  (type $node (struct (field (ref null $node)) (field (ref $bytes))))
  (func (export "_start") (local $head (ref null $node))
    (loop $again
      (local.set $head
        (struct.new $node (local.get $head) (array.new_default $bytes (i32.const 65536))))
      (br $again))))
