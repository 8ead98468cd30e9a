# Five pods of a Go program. Its module is too large for git: `just guests` builds it.
apiVersion: batch/v1
kind: Job
metadata:
  name: hello-go
spec:
  completionMode: Indexed
  completions: 5
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: hello-go
          image: hello-go.wasm
