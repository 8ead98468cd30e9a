# Five pods of ../hello/hello.c, built as a WASI 0.2 command component.
apiVersion: batch/v1
kind: Job
metadata:
  name: hello-component
spec:
  completionMode: Indexed
  completions: 5
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: hello-component
          image: hello-component.wasm
