apiVersion: v1
kind: ServiceAccount
{{ include "hub.metadata" (list . "regatta-hub") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "hub.metadata" (list . "regatta-hub") }}
rules:
  # Kubernetes cannot limit a create by name.
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create]
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [{{ .Values.keysSecret | quote }}]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "hub.metadata" (list . "regatta-hub") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: regatta-hub}
subjects:
  - {kind: ServiceAccount, name: regatta-hub, namespace: {{ .Release.Namespace | quote }}}
