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

{{/* What the hub's containers share. */}}
{{- define "hub.container" -}}
image: "{{ with .Values.image.registry }}{{ trimSuffix "/" . }}/{{ end }}regatta:{{ .Values.image.tag | default .Chart.AppVersion }}"
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{/* A container that copies the keys from their Secret. Takes a list of the top context and further flags. */}}
{{- define "hub.keys" -}}
{{- $top := first . -}}
{{ include "hub.container" $top }}
args: {{ concat (list "hub" "keys" "--data-dir=/var/lib/regatta" (printf "--secret=%s/%s" $top.Release.Namespace $top.Values.keysSecret)) (rest .) | toJson }}
resources: {{- toYaml $top.Values.keysResources | nindent 2 }}
volumeMounts:
  - {name: data, mountPath: /var/lib/regatta}
  - {name: kubernetes, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
{{- end }}

{{/* The Secrets that are given, as a map from a folder of /etc/regatta to the Secret's name. */}}
{{- define "hub.secrets" -}}
{{- $tls := .Values.tlsSecret | default (ternary "regatta-hub-tls" "" .Values.certManager.enabled) }}
{{- range $folder, $secret := dict "etcd" .Values.etcd.tlsSecret "tls" $tls "callers" .Values.callerRootsSecret "agents" .Values.agentRootsSecret }}
{{- if $secret }}
{{ $folder }}: {{ quote $secret }}
{{- end }}
{{- end }}
{{- end }}

{{/* Where agents reach the hub. */}}
{{- define "hub.address" -}}
{{- $host := first .Values.hosts | default (printf "regatta-hub.%s.svc" .Release.Namespace) -}}
{{ contains ":" $host | ternary (printf "[%s]" $host) $host }}:{{ .Values.service.port }}
{{- end }}
