# Shows what a pod is given: its root, its variables, and a private /tmp.
apiVersion: batch/v1
kind: Job
metadata:
  name: tool
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: tool
          image: tool.wasm
          args: [ls, /, ";", env, ";", write, /tmp/note, "kept until the pod ends\n", ";", cat, /tmp/note]
