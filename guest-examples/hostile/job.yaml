# A pod that tries to leave its sandbox, and then to fill the disk. It fails as StorageExceeded.
apiVersion: batch/v1
kind: Job
metadata:
  name: hostile
spec:
  backoffLimit: 0
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: hostile
          image: hostile.wasm
          args: [show, /tmp/../../etc/passwd, ";", fill, /tmp/junk]
          resources:
            limits:
              ephemeral-storage: 16Mi
