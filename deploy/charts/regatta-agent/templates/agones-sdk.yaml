{{- /*
Pods run as these accounts, and Agones's sidecars need these rights, whether or
not the agent is installed. So an uninstall leaves them, unless they grant nothing.
*/}}
{{- $running := .Values.agones.sidecarsRunning }}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: agones-sdk
  labels: {{- include "agent.labels" . | nindent 4 }}
{{- if $running }}
  annotations: {{- include "agent.keep" . | nindent 4 }}
rules:
  - apiGroups: [agones.dev]
    resources: [gameservers]
    verbs: [list, watch, update, patch]
  - apiGroups: [""]
    resources: [events]
    verbs: [create, patch]
{{- else }}
rules: []
{{- end }}
{{- range .Values.agones.namespaces }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: agones-sdk
  namespace: {{ quote . }}
  labels: {{- include "agent.labels" $ | nindent 4 }}
  annotations: {{- include "agent.keep" $ | nindent 4 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: agones-sdk-access
  namespace: {{ quote . }}
  labels: {{- include "agent.labels" $ | nindent 4 }}
  {{- if $running }}
  annotations: {{- include "agent.keep" $ | nindent 4 }}
  {{- end }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: agones-sdk}
subjects:
  - {kind: ServiceAccount, name: agones-sdk, namespace: {{ quote . }}}
{{- end }}
