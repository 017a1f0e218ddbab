{{/* The flags of `regatta agent`, as a map. Those that are empty are left out. */}}
{{- define "agent.flags" -}}
{{- $v := .Values -}}
{{- $ports := include "agent.ports" . | fromYaml -}}
namespace: {{ .Release.Namespace | quote }}
log-level: {{ $v.logLevel }}
api-listen: ":{{ $ports.api }}"
# The other replica dials this address. The brackets suit IPv4 and IPv6 alike.
sidecar-listen: "[$(POD_IP)]:{{ $ports.sidecars }}"
# For the kubelet's probes, and for Prometheus. It takes no token, so it keeps off a node's other addresses.
http-listen: "{{ if $v.hostNetwork }}[$(POD_IP)]{{ end }}:{{ $ports.http }}"
allow-plaintext-http: "true"
shutdown-delay: {{ include "agent.shutdownDelay" . }}s
cluster-name: {{ $v.clusterName | quote }}
sidecar-image: {{ include "agent.image" (list . "regatta-sidecar") | quote }}
sidecar-requests: {{ include "agent.quantities" $v.sidecar.resources.requests | quote }}
sidecar-limits: {{ include "agent.quantities" $v.sidecar.resources.limits | quote }}
min-port: "{{ int $v.gameServers.minPort }}"
max-port: "{{ int $v.gameServers.maxPort }}"
port-range: "{{ range $i, $name := keys $v.gameServers.portRanges | sortAlpha }}{{ if $i }},{{ end }}{{ $name }}={{ get $v.gameServers.portRanges $name | join "-" }}{{ end }}"
max-list-items: "{{ int $v.gameServers.maxListItems }}"
drain-taints: {{ join "," $v.gameServers.drainTaints | quote }}
{{- if $v.certManager.enabled }}
tls-dir: /etc/regatta/tls
{{- end }}
{{- if $v.hub.addresses }}
hub: {{ join "," $v.hub.addresses | quote }}
join-token-file: /etc/regatta/join/token
{{- if and $v.hub.tlsSecret $v.hub.caSecret $v.clusterName }}
hub-tls-dir: /etc/regatta/hub-tls
hub-ca-file: /etc/regatta/hub-ca/ca.crt
{{- else if or $v.hub.tlsSecret $v.hub.caSecret }}
{{- fail "a cluster that brings its own certificate needs hub.tlsSecret, hub.caSecret and clusterName" }}
{{- end }}
placement-namespaces: {{ join "," $v.hub.namespaces | quote }}
ping-endpoint: {{ join "," $v.ping.endpoints | quote }}
{{- else if or $v.hub.joinToken $v.hub.joinTokenSecret $v.hub.tlsSecret $v.hub.caSecret $v.hub.namespaces $v.ping.endpoints }}
{{- fail "hub.joinToken, hub.joinTokenSecret, hub.tlsSecret, hub.caSecret, hub.namespaces and ping.endpoints need hub.addresses" }}
{{- end }}
{{- if $v.allocator.enabled }}
allocator-listen: ":{{ $ports.allocator }}"
allocator-security: {{ $v.allocator.security }}
allocator-unallocated-status: "{{ int $v.allocator.unallocatedStatus }}"
{{- if ne $v.allocator.security "none" }}
allocator-tls-dir: /etc/regatta/allocator-tls
{{- end }}
{{- if eq $v.allocator.security "mtls" }}
allocator-client-ca-dir: /etc/regatta/allocator-clients
{{- end }}
{{- end }}
{{- if $v.ping.http.enabled }}
ping-http-listen: ":{{ $ports.pingHTTP }}"
ping-http-response: {{ $v.ping.http.response | quote }}
{{- end }}
{{- if $v.ping.udp.enabled }}
ping-udp-listen: ":{{ $ports.pingUDP }}"
ping-udp-rate: "{{ int $v.ping.udp.rate }}"
{{- end }}
{{- end }}
