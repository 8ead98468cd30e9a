# The account that `runner node` uses, with every right that it needs and no other.
apiVersion: v1
kind: ServiceAccount
metadata: {name: runner-node, namespace: kube-system}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: runner-node}
rules:
  # Register, and report readiness.
  - {apiGroups: [""], resources: [nodes], verbs: [get, create]}
  - {apiGroups: [""], resources: [nodes/status], verbs: [patch]}
  # Find its pods, report on them, and complete their deletion.
  - {apiGroups: [""], resources: [pods], verbs: [list, watch, delete]}
  - {apiGroups: [""], resources: [pods/status], verbs: [patch]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # Check who asks for logs.
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
  - {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: runner-node}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: runner-node}
subjects: [{kind: ServiceAccount, name: runner-node, namespace: kube-system}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: runner-node, namespace: kube-node-lease}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: runner-node, namespace: kube-node-lease}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: runner-node}
subjects: [{kind: ServiceAccount, name: runner-node, namespace: kube-system}]
---
# Granted one namespace at a time, so that a node cannot read the whole cluster's Secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: runner-node-data}
rules:
  - {apiGroups: [""], resources: [configmaps, secrets], verbs: [get]}
---
# Repeat this in each namespace whose pods use ConfigMaps, Secrets or pull secrets.
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: runner-node-data, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: runner-node-data}
subjects: [{kind: ServiceAccount, name: runner-node, namespace: kube-system}]
