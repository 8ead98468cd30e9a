# Five pods, each printing its index. The lines come out in index order.
apiVersion: batch/v1
kind: Job
metadata:
  name: hello
spec:
  completionMode: Indexed
  completions: 5
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: hello
          image: hello.wasm
