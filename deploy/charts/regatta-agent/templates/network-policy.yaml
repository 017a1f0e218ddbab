{{- if .Values.networkPolicy.enabled }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "agent.metadata" (list . "regatta-agent") }}
spec:
  podSelector:
    matchLabels: {{- include "agent.selector" . | nindent 6 }}
  policyTypes: [Ingress, Egress]
  ingress:
    # No selector can name the API server, or clients outside the cluster.
    - ports:
        - port: api
        {{- if .Values.allocator.enabled }}
        - port: allocator
        {{- end }}
        {{- if .Values.ping.http.enabled }}
        - port: ping-http
        {{- end }}
        {{- if .Values.ping.udp.enabled }}
        - {port: ping-udp, protocol: UDP}
        {{- end }}
    - ports: [{port: sidecars}]
      from:
        - namespaceSelector: {}
          podSelector: {matchLabels: {agones.dev/role: gameserver}}
        - podSelector:
            matchLabels: {{- include "agent.selector" . | nindent 14 }}
    - ports: [{port: http}]
      from: {{ .Values.networkPolicy.metricsFrom | default (list (dict "namespaceSelector" dict)) | toJson }}
  # The API server, the hub, autoscalers' webhooks and other clusters may be anywhere.
  egress: [{}]
{{- end }}
