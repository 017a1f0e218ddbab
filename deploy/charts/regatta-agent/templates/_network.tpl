{{/*
The ports that the Pods listen on, as a map. A private GKE cluster lets its API server reach
only 443 and 10250. On a node, 10250 is the kubelet's, and other controllers favour 8080 and 8081.
*/}}
{{- define "agent.ports" -}}
{{- $ports := dict "api" 10250 "sidecars" 8444 "allocator" 8445 "http" 8080 "pingHTTP" 8081 "pingUDP" 8082 }}
{{- if .Values.hostNetwork }}
{{- $ports = merge (dict "api" 8443 "http" 8446 "pingHTTP" 8447 "pingUDP" 8448) $ports }}
{{- end }}
{{- $ports = mergeOverwrite $ports (.Values.ports | default dict) }}
{{- $taken := ternary (dict "10250" "the kubelet") dict (not (empty .Values.hostNetwork)) }}
{{- range $name, $port := $ports }}
{{- with get $taken (toString $port) }}{{ fail (printf "ports.%s is %v, which is taken by %s" $name $port .) }}{{ end }}
{{- $_ := set $taken (toString $port) (print "ports." $name) }}
{{- end }}
{{- toYaml $ports }}
{{- end }}

{{/*
For how many seconds new connections may come to a Pod that is being deleted.
Nodes hear of it in a moment, but a cloud's load balancer can take two minutes.
*/}}
{{- define "agent.shutdownDelay" -}}
{{- $seconds := 5 }}
{{- range list .Values.allocator .Values.ping.http .Values.ping.udp }}
{{- if and .enabled (eq .service.type "LoadBalancer") }}{{ $seconds = 120 }}{{ end }}
{{- end }}
{{- kindIs "invalid" .Values.shutdownDelaySeconds | ternary $seconds (int .Values.shutdownDelaySeconds) }}
{{- end }}
