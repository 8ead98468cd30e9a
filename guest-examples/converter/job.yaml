# Turns each drawing into a PNG, one pod a file: see docs/converter.md. Needs `just image resvg` first.
apiVersion: batch/v1
kind: Job
metadata:
  name: converter
  annotations:
    wasm.runner/each: drawings/**/*.svg
    wasm.runner/output: pictures
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: resvg
          image: resvg
          args: ["$(JOB_INPUT)", /out/picture.png]
