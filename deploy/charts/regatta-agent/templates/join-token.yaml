{{- with .Values.hub.joinToken }}
{{- if $.Values.hub.joinTokenSecret }}{{ fail "give hub.joinToken or hub.joinTokenSecret, not both" }}{{ end }}
apiVersion: v1
kind: Secret
{{ include "agent.metadata" (list $ "regatta-agent-join") }}
data:
  token: {{ b64enc . | quote }}
{{- end }}
