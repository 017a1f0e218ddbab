{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "hub.metadata" (list . "regatta-hub") }}
spec:
  podSelector:
    matchLabels: {{- include "hub.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    - ports: [{port: api}]
      {{- with .Values.networkPolicy.apiFrom }}
      from: {{ toJson . }}
      {{- end }}
    - ports: [{port: api}, {port: 7946}, {port: 7946, protocol: UDP}]
      from:
        - podSelector:
            matchLabels: {{- include "hub.selector" . | nindent 14 }}
    - ports: [{port: http}]
      from: {{ .Values.networkPolicy.metricsFrom | default (list (dict "namespaceSelector" dict)) | toJson }}
  # The API server and etcd may be anywhere.
  egress: [{}]
{{- end }}
