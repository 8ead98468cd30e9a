# Sixteen pods share the primes below a billion. The third column adds up to 50847534.
apiVersion: batch/v1
kind: Job
metadata:
  name: primes
spec:
  completionMode: Indexed
  completions: 16
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: primes
          image: primes.wasm
          args: ["1000000000", "16"]
          resources:
            requests:
              cpu: "1"
            limits:
              memory: 16Mi
