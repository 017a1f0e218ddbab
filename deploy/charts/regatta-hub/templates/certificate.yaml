{{- $manager := .Values.certManager }}
{{- if $manager.enabled }}
{{- if not (and $manager.dnsNames $manager.issuerRef) }}{{ fail "certManager.enabled needs certManager.dnsNames and certManager.issuerRef" }}{{ end }}
apiVersion: cert-manager.io/v1
kind: Certificate
{{ include "hub.metadata" (list . "regatta-hub") }}
spec:
  secretName: {{ (include "hub.secrets" . | fromYaml).tls | quote }}
  dnsNames: {{ toJson $manager.dnsNames }}
  privateKey: {algorithm: ECDSA}
  issuerRef: {{ toJson $manager.issuerRef }}
{{- else if or $manager.dnsNames $manager.issuerRef }}
{{- fail "certManager.dnsNames and certManager.issuerRef need certManager.enabled" }}
{{- end }}
