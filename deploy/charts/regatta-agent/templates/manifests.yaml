{{- /*
The files under manifests/ are plain YAML, because the sandbox installs them too.
The CRDs are rendered, not in crds/, where Helm would never upgrade them.
*/}}
{{- range $path, $_ := .Files.Glob "manifests/crds/*.yaml" }}
{{- $crd := $.Files.Get $path | fromYaml }}
{{- $kept := dict "annotations" (include "agent.keep" $ | fromYaml) "labels" (dict "app.kubernetes.io/part-of" "regatta") }}
---
{{ merge $crd (dict "metadata" $kept) | toYaml }}
{{- end }}
{{- range $path, $_ := .Files.Glob "manifests/agent/*.yaml" }}
---
{{ $.Files.Get $path
  | replace "namespace: regatta-system" (printf "namespace: %q" $.Release.Namespace)
  | replace "serviceaccount:regatta-system:" (printf "serviceaccount:%s:" $.Release.Namespace) }}
{{- end }}
