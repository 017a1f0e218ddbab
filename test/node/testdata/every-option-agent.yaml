image: {registry: registry.example/games/, tag: "2.0", pullSecrets: [pull]}
clusterName: eu
hub: {addresses: ["hub.example.com:443", "[2001:db8::1]:443"], joinToken: secret, tlsSecret: cluster, caSecret: hub-ca, namespaces: [default, games]}
gameServers: {portRanges: {voice: [9000, 9100], admin: [9200, 9300]}, maxListItems: 2000000, drainTaints: [example.com/retiring, spot]}
sidecar: {resources: {requests: {memory: 16Mi}, limits: {memory: 64Mi}}}
agones: {sidecarsRunning: true}
allocator:
  enabled: true
  dnsNames: [allocator.example.com]
  service: {annotations: {example.com/internal: "true"}, loadBalancerSourceRanges: [192.0.2.0/24]}
allocationPolicies: {namespaces: [default]}
ping: {endpoints: ["udp://ping.example.com:50000"], http: {enabled: true, response: 'pong: "#1"'}, udp: {enabled: true}}
ports: {api: 8443, pingUDP: 50000}
shutdownDelaySeconds: 60
nodeSelector: {pool: system}
tolerations: [{key: pool, operator: Exists}]
podAnnotations: {example.com/scrape: "true"}
podLabels: {team: games}
podSecurityContext: {runAsUser: null}
extraArgs: [--event-rate=20]
extraEnv: [{name: GOMEMLIMIT, value: 1GiB}]
certManager: {enabled: true}
networkPolicy: {enabled: true}
serviceMonitor: {enabled: true, labels: {release: prometheus}}
prometheusRule: {enabled: true, labels: {release: prometheus}}
