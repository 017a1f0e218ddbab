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
        - {port: api, protocol: TCP}
        {{- if .Values.allocator.enabled }}
        - {port: allocator, protocol: TCP}
        {{- end }}
        {{- if .Values.ping.http.enabled }}
        - {port: ping-http, protocol: TCP}
        {{- end }}
        {{- if .Values.ping.udp.enabled }}
        - {port: ping-udp, protocol: UDP}
        {{- end }}
    - ports: [{port: sidecars, protocol: TCP}]
      {{- /* No selector can name a replica on the host network either. Whoever calls this port must prove itself. */}}
      {{- if not .Values.hostNetwork }}
      from:
        - namespaceSelector: {}
          podSelector: {matchLabels: {agones.dev/role: gameserver}}
        - podSelector:
            matchLabels: {{- include "agent.selector" . | nindent 14 }}
      {{- end }}
    - ports: [{port: http, protocol: TCP}]
      from: {{ .Values.networkPolicy.metricsFrom | default (list (dict "namespaceSelector" dict)) | toJson }}
  # The API server, the hub, autoscalers' webhooks and other clusters may be anywhere.
  egress: [{}]
{{- end }}
