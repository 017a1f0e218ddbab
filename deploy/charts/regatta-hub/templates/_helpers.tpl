{{- define "hub.selector" -}}
app.kubernetes.io/name: regatta-hub
{{- end }}

{{- define "hub.labels" -}}
{{ include "hub.selector" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/part-of: regatta
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* Takes a list of the top context and a name. */}}
{{- define "hub.metadata" -}}
{{- $top := first . -}}
metadata:
  name: {{ last . | quote }}
  namespace: {{ $top.Release.Namespace | quote }}
  labels: {{- include "hub.labels" $top | nindent 4 }}
{{- end }}

{{/* What the hub's two containers share. */}}
{{- define "hub.container" -}}
image: "{{ with .Values.image.registry }}{{ trimSuffix "/" . }}/{{ end }}regatta:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{- toYaml .Values.resources | nindent 2 }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* Where agents reach the hub. */}}
{{- define "hub.address" -}}
{{- $host := first .Values.hosts | default (printf "regatta-hub.%s.svc" .Release.Namespace) -}}
{{ contains ":" $host | ternary (printf "[%s]" $host) $host }}:{{ .Values.service.port }}
{{- end }}
