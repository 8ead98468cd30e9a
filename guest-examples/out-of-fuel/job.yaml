# A pod that never ends by itself. It fails as OutOfFuel, with exit code 152.
apiVersion: batch/v1
kind: Job
metadata:
  name: out-of-fuel
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: out-of-fuel
          image: out-of-fuel.wasm
          resources:
            limits:
              wasm.runner/fuel: 100M
