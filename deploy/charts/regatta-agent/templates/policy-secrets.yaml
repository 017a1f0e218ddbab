{{- range .Values.allocationPolicies.namespaces }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: regatta-agent-policy-secrets
  namespace: {{ quote . }}
  labels: {{- include "agent.labels" $ | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: regatta-agent-policy-secrets}
subjects:
  - {kind: ServiceAccount, name: regatta-agent, namespace: {{ quote $.Release.Namespace }}}
{{- end }}
