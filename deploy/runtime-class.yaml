# A pod with `runtimeClassName: wasm-runner` goes to a runner's node, and tolerates its taint.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: wasm-runner
handler: wasm-runner
scheduling:
  nodeSelector:
    wasm.runner/node: "true"
  tolerations:
    - {key: wasm.runner/node, operator: Exists, effect: NoSchedule}
