# Five pods of a Rust program.
apiVersion: batch/v1
kind: Job
metadata:
  name: hello-rust
spec:
  completionMode: Indexed
  completions: 5
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: hello-rust
          image: hello-rust.wasm
