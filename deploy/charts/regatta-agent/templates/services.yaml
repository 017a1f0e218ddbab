{{/* A Service for clients. Takes a dict of top, name, values, portName, target and protocol. */}}
{{- define "agent.publicService" }}
---
apiVersion: v1
kind: Service
{{ include "agent.metadata" (list .top .name) }}
  {{- with .values.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- $spec := omit .values "port" "annotations" }}
  {{- if eq .values.type "ClusterIP" }}{{ $spec = omit $spec "externalTrafficPolicy" }}{{ end }}
  {{- toYaml $spec | nindent 2 }}
  selector: {{- include "agent.selector" .top | nindent 4 }}
  ports:
    - {name: {{ .portName }}, port: {{ .values.port }}, targetPort: {{ .target }}, protocol: {{ .protocol | default "TCP" }}}
{{- end }}
apiVersion: v1
kind: Service
{{ include "agent.metadata" (list . "regatta-agent") }}
  # Running sidecars know this Service's IP, and need it again after a reinstall.
  annotations: {{- include "agent.keep" . | nindent 4 }}
spec:
  selector: {{- include "agent.selector" . | nindent 4 }}
  ports:
    - {name: api, port: 443, targetPort: api, protocol: TCP, appProtocol: tls}
    # They know this port too, so no value changes it.
    - {name: sidecars, port: 8444, targetPort: sidecars, protocol: TCP, appProtocol: tls}
    - {name: metrics, port: 8080, targetPort: http, protocol: TCP, appProtocol: http}
{{- $ping := ternary "agones-ping-%s-service" "regatta-ping-%s" .Values.agones.names }}
{{- if .Values.allocator.enabled }}
{{- include "agent.publicService" (dict "top" . "name" (include "agent.allocatorService" .) "values" .Values.allocator.service "portName" "https" "target" "allocator") }}
{{- end }}
{{- if .Values.ping.http.enabled }}
{{- include "agent.publicService" (dict "top" . "name" (printf $ping "http") "values" .Values.ping.http.service "portName" "http" "target" "ping-http") }}
{{- end }}
{{- if .Values.ping.udp.enabled }}
{{- include "agent.publicService" (dict "top" . "name" (printf $ping "udp") "values" .Values.ping.udp.service "portName" "udp" "target" "ping-udp" "protocol" "UDP") }}
{{- end }}
