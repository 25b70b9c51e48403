# All that `runner --kubernetes` needs. The pods that it makes need nothing, and never run as this account.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: lighter
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: lighter
rules:
  - {apiGroups: [batch], resources: [jobs], verbs: [create, get, list, delete]}
  # A Job's Secret is never read back, and goes with the Job.
  - {apiGroups: [""], resources: [secrets], verbs: [create]}
  # To say why a pod does not start, or has ended.
  - {apiGroups: [""], resources: [pods, events], verbs: [list]}
  # Only for commands that are not syncs, such as check and plan, and for the web UI's forms.
  - {apiGroups: [""], resources: [pods/exec], verbs: [get, create]}
  # Only for --dry-run.
  - {apiGroups: [""], resources: [pods/log], verbs: [get]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: lighter
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: lighter}
subjects:
  - {kind: ServiceAccount, name: lighter}
