apiVersion: batch/v1
kind: Job
metadata:
  annotations:
    kubectl.kubernetes.io/last-applied-configuration: |
      {"apiVersion":"batch/v1","kind":"Job","metadata":{"annotations":{},"name":"probe","namespace":"default"},"spec":{"completionMode":"Indexed","completions":2,"template":{"spec":{"containers":[{"env":[{"name":"MEMORY","valueFrom":{"resourceFieldRef":{"resource":"limits.memory"}}}],"image":"probe.wasm","name":"main","volumeMounts":[{"mountPath":"/data","name":"data"}]}],"restartPolicy":"Never","volumes":[{"hostPath":{"path":"/srv/data"},"name":"data"},{"configMap":{"name":"settings"},"name":"settings"}]}}}}
  creationTimestamp: "2027-01-02T11:57:31Z"
  generation: 1
  labels:
    batch.kubernetes.io/controller-uid: 9caa4f9e-62d5-4731-a422-92c27327e4d0
    batch.kubernetes.io/job-name: probe
    controller-uid: 9caa4f9e-62d5-4731-a422-92c27327e4d0
    job-name: probe
  managedFields:
  - apiVersion: batch/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:status:
        f:active: {}
        f:ready: {}
        f:startTime: {}
        f:terminating: {}
        f:uncountedTerminatedPods: {}
    manager: kube-controller-manager
    operation: Update
    subresource: status
    time: "2027-01-02T11:57:31Z"
  - apiVersion: batch/v1
    fieldsType: FieldsV1
    fieldsV1:
      f:metadata:
        f:annotations:
          .: {}
          f:kubectl.kubernetes.io/last-applied-configuration: {}
      f:spec:
        f:backoffLimit: {}
        f:completionMode: {}
        f:completions: {}
        f:manualSelector: {}
        f:parallelism: {}
        f:podReplacementPolicy: {}
        f:suspend: {}
        f:template:
          f:spec:
            f:containers:
              k:{"name":"main"}:
                .: {}
                f:env:
                  .: {}
                  k:{"name":"MEMORY"}:
                    .: {}
                    f:name: {}
                    f:valueFrom:
                      .: {}
                      f:resourceFieldRef: {}
                f:image: {}
                f:imagePullPolicy: {}
                f:name: {}
                f:resources: {}
                f:terminationMessagePath: {}
                f:terminationMessagePolicy: {}
                f:volumeMounts:
                  .: {}
                  k:{"mountPath":"/data"}:
                    .: {}
                    f:mountPath: {}
                    f:name: {}
            f:dnsPolicy: {}
            f:restartPolicy: {}
            f:schedulerName: {}
            f:securityContext: {}
            f:terminationGracePeriodSeconds: {}
            f:volumes:
              .: {}
              k:{"name":"data"}:
                .: {}
                f:hostPath:
                  .: {}
                  f:path: {}
                  f:type: {}
                f:name: {}
              k:{"name":"settings"}:
                .: {}
                f:configMap:
                  .: {}
                  f:defaultMode: {}
                  f:name: {}
                f:name: {}
    manager: kubectl-client-side-apply
    operation: Update
    time: "2027-01-02T11:57:31Z"
  name: probe
  namespace: default
  resourceVersion: "216"
  uid: 9caa4f9e-62d5-4731-a422-92c27327e4d0
spec:
  backoffLimit: 6
  completionMode: Indexed
  completions: 2
  manualSelector: false
  parallelism: 1
  podReplacementPolicy: TerminatingOrFailed
  selector:
    matchLabels:
      batch.kubernetes.io/controller-uid: 9caa4f9e-62d5-4731-a422-92c27327e4d0
  suspend: false
  template:
    metadata:
      labels:
        batch.kubernetes.io/controller-uid: 9caa4f9e-62d5-4731-a422-92c27327e4d0
        batch.kubernetes.io/job-name: probe
        controller-uid: 9caa4f9e-62d5-4731-a422-92c27327e4d0
        job-name: probe
    spec:
      containers:
      - env:
        - name: MEMORY
          valueFrom:
            resourceFieldRef:
              divisor: "0"
              resource: limits.memory
        image: probe.wasm
        imagePullPolicy: Always
        name: main
        resources: {}
        terminationMessagePath: /dev/termination-log
        terminationMessagePolicy: File
        volumeMounts:
        - mountPath: /data
          name: data
      dnsPolicy: ClusterFirst
      restartPolicy: Never
      schedulerName: default-scheduler
      securityContext: {}
      terminationGracePeriodSeconds: 30
      volumes:
      - hostPath:
          path: /srv/data
          type: ""
        name: data
      - configMap:
          defaultMode: 420
          name: settings
        name: settings
status:
  active: 1
  ready: 0
  startTime: "2027-01-02T11:57:31Z"
  terminating: 0
  uncountedTerminatedPods: {}
