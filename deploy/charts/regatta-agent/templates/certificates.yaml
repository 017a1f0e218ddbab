{{- if .Values.certManager.enabled }}
{{- $issuer := .Values.certManager.issuerRef | default (dict "name" "regatta-agent") }}
{{- if not .Values.certManager.issuerRef }}
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "agent.metadata" (list . "regatta-agent-root") }}
spec:
  selfSigned: {}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "agent.metadata" (list . "regatta-agent-root") }}
spec:
  isCA: true
  commonName: Regatta agent CA
  secretName: regatta-agent-root
  duration: 87600h0m0s
  # With the same key, a renewal needs no running sidecar to learn a new CA.
  privateKey: {algorithm: ECDSA, rotationPolicy: Never}
  issuerRef: {name: regatta-agent-root}
---
apiVersion: cert-manager.io/v1
kind: Issuer
{{ include "agent.metadata" (list . "regatta-agent") }}
spec:
  ca: {secretName: regatta-agent-root}
{{- end }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "agent.metadata" (list . "regatta-agent") }}
spec:
  secretName: regatta-agent-tls
  dnsNames: [regatta-agent.{{ .Release.Namespace }}.svc]
  privateKey: {algorithm: ECDSA}
  issuerRef: {{ toJson $issuer }}
{{- if and .Values.allocator.enabled .Values.allocator.dnsNames }}
---
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "agent.metadata" (list . "regatta-allocator") }}
spec:
  secretName: {{ include "agent.allocatorTLSSecret" . | quote }}
  dnsNames: {{ toJson .Values.allocator.dnsNames }}
  privateKey: {algorithm: ECDSA}
  issuerRef: {{ toJson $issuer }}
{{- end }}
{{- else if or .Values.allocator.dnsNames .Values.certManager.issuerRef }}
{{- fail "allocator.dnsNames and certManager.issuerRef need certManager.enabled" }}
{{- end }}
