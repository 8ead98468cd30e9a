# Computes pi to 2,000 digits, as in the Kubernetes and OpenShift guides to Jobs.
apiVersion: batch/v1
kind: Job
metadata:
  name: pi
spec:
  parallelism: 1
  completions: 1
  template:
    spec:
      restartPolicy: OnFailure
      containers:
        - name: pi
          image: pi.wasm
          args: ["2000"]
