# Index 2 exits with 3, is tried once more, and fails the job. The other indexes finish.
apiVersion: batch/v1
kind: Job
metadata:
  name: probe
  annotations:
    wasm.runner/backoff: 1s
spec:
  completionMode: Indexed
  completions: 4
  backoffLimitPerIndex: 1
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: probe
          image: probe.wasm
          args: ["2:100:3", "*:200:0"]
