{{- if .Values.serviceMonitor.enabled }}
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "agent.metadata" (list . "regatta-agent") }}
    {{- with .Values.serviceMonitor.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec:
  selector:
    matchLabels: {{- include "agent.selector" . | nindent 6 }}
  endpoints:
    # Without honorLabels, a fleet's namespace would give way to the agent's.
    - port: metrics
      interval: {{ .Values.serviceMonitor.interval }}
      honorLabels: true
      # Dashboards made for Agones find its processes by these. The CRD would fill in the action,
      # which Argo CD would take for drift.
      relabelings:
        - {action: replace, targetLabel: app, replacement: agones}
        - {action: replace, targetLabel: agones_dev_role, replacement: controller}
        - {action: replace, targetLabel: multicluster_agones_dev_role, replacement: allocator}
        - {action: replace, targetLabel: kubernetes_pod_name, sourceLabels: [__meta_kubernetes_pod_name], replacement: agones-controller-$1}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "agent.metadata" (list . "regatta-agent") }}
    {{- with .Values.prometheusRule.labels }}{{ toYaml . | nindent 4 }}{{ end }}
spec: {{- .Files.Get "rules.yaml" | nindent 2 }}
{{- end }}
