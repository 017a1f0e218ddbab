apiVersion: v1
kind: Service
{{ include "hub.metadata" (list . "regatta-hub") }}
  {{- with .Values.service.annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- omit .Values.service "port" "annotations" | toYaml | nindent 2 }}
  selector: {{- include "hub.selector" . | nindent 4 }}
  ports:
    - {name: api, port: {{ .Values.service.port }}, targetPort: api, protocol: TCP, appProtocol: tls}
---
# Lets the replicas find each other, and keeps the metrics off the load balancer.
apiVersion: v1
kind: Service
{{ include "hub.metadata" (list . "regatta-hub-replicas") }}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {{- include "hub.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 7080, targetPort: http, protocol: TCP, appProtocol: http}
