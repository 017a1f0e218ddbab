{{- define "agent.selector" -}}
app.kubernetes.io/name: regatta-agent
{{- end }}

{{- define "agent.labels" -}}
{{ include "agent.selector" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/part-of: regatta
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
{{- end }}

{{/* Takes a list of the top context and a name. */}}
{{- define "agent.metadata" -}}
{{- $top := first . -}}
metadata:
  name: {{ last . | quote }}
  namespace: {{ $top.Release.Namespace | quote }}
  labels: {{- include "agent.labels" $top | nindent 4 }}
{{- end }}

{{/* Annotations by which an object outlives its release, under Helm and under Argo CD. */}}
{{- define "agent.keep" -}}
helm.sh/resource-policy: keep
argocd.argoproj.io/sync-options: Delete=false,Prune=false
{{- end }}

{{/* The Pods' annotations. A lone replica has no other to cover for it, so node autoscalers are asked not to move it. */}}
{{- define "agent.podAnnotations" -}}
{{- $port := (include "agent.ports" . | fromYaml).http | toString }}
{{- $annotations := dict "prometheus.io/scrape" "true" "prometheus.io/port" $port "prometheus.io/path" "/metrics" }}
{{- if eq (int .Values.replicas) 1 }}
{{- $annotations = merge $annotations (dict "karpenter.sh/do-not-disrupt" "true" "cluster-autoscaler.kubernetes.io/safe-to-evict" "false") }}
{{- end }}
{{- mergeOverwrite $annotations (.Values.podAnnotations | default dict) | toYaml }}
{{- end }}

{{/* Takes a list of the top context and a program. */}}
{{- define "agent.image" -}}
{{- $top := first . -}}
{{- with $top.Values.image.registry }}{{ trimSuffix "/" . }}/{{ end -}}
{{ last . }}:{{ $top.Values.image.tag | default $top.Chart.AppVersion }}
{{- end }}

{{- define "agent.allocatorService" -}}
{{ ternary "agones" "regatta" .Values.agones.names }}-allocator
{{- end }}

{{- define "agent.allocatorTLSSecret" -}}
{{ .Values.allocator.tlsSecret | default (ternary "allocator-tls" "regatta-allocator-tls" .Values.agones.names) }}
{{- end }}

{{/* The Secrets that the agent mounts, as a map from the folder's name. */}}
{{- define "agent.secrets" -}}
{{- $allocator := .Values.allocator }}
{{- if .Values.certManager.enabled }}
tls: {secretName: regatta-agent-tls}
{{- end }}
{{- if .Values.hub.tlsSecret }}
hub-tls: {secretName: {{ quote .Values.hub.tlsSecret }}, optional: true}
hub-ca: {secretName: {{ quote .Values.hub.caSecret }}, optional: true}
{{- end }}
{{- if and $allocator.enabled (ne $allocator.security "none") }}
allocator-tls: {secretName: {{ include "agent.allocatorTLSSecret" . | quote }}}
{{- end }}
{{- /* The Secrets that are optional must never keep the agent from its games. */}}
{{- if and $allocator.enabled (eq $allocator.security "mtls") }}
allocator-clients:
  secretName: {{ $allocator.clientCASecret | default (ternary "allocator-client-ca" "regatta-allocator-client-ca" .Values.agones.names) | quote }}
  optional: true
{{- end }}
{{- if .Values.hub.addresses }}
join: {secretName: {{ .Values.hub.joinTokenSecret | default "regatta-agent-join" | quote }}, optional: true}
{{- end }}
{{- end }}

{{/* Takes a map of resources, and gives NAME=QUANTITY,... */}}
{{- define "agent.quantities" -}}
{{- $pairs := list }}
{{- range $name, $quantity := . }}{{ $pairs = append $pairs (printf "%s=%v" $name $quantity) }}{{ end }}
{{- join "," $pairs }}
{{- end }}
