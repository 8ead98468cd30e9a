# A pod that wants all the memory. It fails as OOMKilled, with exit code 137.
apiVersion: batch/v1
kind: Job
metadata:
  name: out-of-memory
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: out-of-memory
          image: out-of-memory.wasm
          resources:
            limits:
              memory: 32Mi
