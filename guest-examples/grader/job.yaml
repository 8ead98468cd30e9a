# Runs each submission in a pod of its own: see docs/grader.md. Needs `just python` first.
#
# The task: read a number from stdin, and write the sum of the primes below it to /out/answer.
apiVersion: v1
kind: ConfigMap
metadata:
  name: task
data:
  input: "1000\n"
---
apiVersion: batch/v1
kind: Job
metadata:
  name: grader
  annotations:
    wasm.runner/each: submissions/*.py
    wasm.runner/stdin: /task/input
    wasm.runner/output: results
spec:
  template:
    spec:
      restartPolicy: Never
      activeDeadlineSeconds: 5
      containers:
        - name: python
          image: python
          args: ["$(JOB_INPUT)"]
          resources:
            limits:
              memory: 128Mi
              ephemeral-storage: 1Mi
              wasm.runner/fuel: 6G
          volumeMounts:
            - name: task
              mountPath: /task
      volumes:
        - name: task
          configMap:
            name: task
