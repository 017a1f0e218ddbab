image:
  # Where `make images REGISTRY=...` pushed them. Empty suits images loaded onto the nodes.
  registry: ""
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets, for the agent. A game Pod pulls the sidecar with its own.
  pullSecrets: []

# The cluster's name at the hub. Empty means the one in the join token.
clusterName: ""

hub:
  # Each is HOST:PORT. With none, the cluster stands alone.
  addresses: []
  # From `regatta token create --join`. It is needed only until the cluster has joined.
  joinToken: ""
  # Instead: a Secret that holds it under the key "token".
  joinTokenSecret: ""
  # Instead of a token: a Secret with the cluster's own tls.crt and tls.key, and one with the hub's ca.crt.
  tlsSecret: ""
  caSecret: ""
  # The only namespaces that the hub may place Fleets into. Empty means all.
  namespaces: []

gameServers:
  # Host ports.
  minPort: 7000
  maxPort: 8000
  # Further ranges, such as {voice: [9000, 9100]}.
  portRanges: {}
  maxListItems: 1000
  # Keys of taints that mean a node is going away, besides those of Karpenter, the cluster autoscaler and the clouds.
  drainTaints: []

sidecar:
  resources:
    requests: {cpu: 30m}
    limits: {}

agones:
  # Gives the allocator and ping Services, and the allocator's Secrets, Agones's names.
  names: false
  # These namespaces get the account agones-sdk, for manifests that name it. They must exist.
  namespaces: [default]
  # Gives that account the rights that Agones's own sidecars need. Turn it off once their games have ended.
  sidecarsRunning: false

# The allocator service of this cluster: Agones's gRPC and REST API.
allocator:
  enabled: false
  # mtls, tls (clients are not checked) or none.
  security: mtls
  # Holds tls.crt and tls.key. Empty means regatta-allocator-tls, or with agones.names, allocator-tls.
  tlsSecret: ""
  # Holds the clients' roots. Empty means regatta-allocator-client-ca, or with agones.names, allocator-client-ca.
  clientCASecret: ""
  # With certManager.enabled, cert-manager fills tlsSecret for these host names.
  dnsNames: []
  unallocatedStatus: 429
  service: {type: LoadBalancer, port: 443, annotations: {}}

allocationPolicies:
  # The agent may read Secrets in these namespaces, for their GameServerAllocationPolicies.
  namespaces: []

# Lets game clients measure their latency to this cluster.
ping:
  # Public URLs for the hub to publish, such as udp://ping.example.com:50000.
  endpoints: []
  http:
    enabled: false
    response: ok
    service: {type: LoadBalancer, port: 80, annotations: {}}
  udp:
    enabled: false
    # Datagrams a second to one address. "Local" keeps the senders' addresses apart.
    rate: 20
    service: {type: LoadBalancer, port: 50000, annotations: {}, externalTrafficPolicy: Local}

# For a cluster whose API server cannot reach Pods, such as EKS with an overlay network. Each replica needs a node of its own.
hostNetwork: false
# The ports that the Pods listen on. Those of the Services stay as they are. The defaults are:
#                       api    sidecars  allocator  http  pingHTTP  pingUDP
#   on the Pod network  10250  8444      8445       8080  8081      8082
#   with hostNetwork    8443   8444      8445       8446  8447      8448
ports: {}

# How long a Pod that is being deleted goes on serving. Null means 5, or 120 if one of the Services is a LoadBalancer.
shutdownDelaySeconds: null

replicas: 2
logLevel: info
resources:
  requests: {cpu: 100m, memory: 128Mi}
# Empty means a class that the chart makes, which goes ahead of waiting games and evicts none.
priorityClassName: ""
nodeSelector: {kubernetes.io/os: linux}
# The node pool that Agones's guides set apart is used if there is one, but not to put replicas on one node.
tolerations:
  - {key: agones.dev/agones-system, operator: Equal, value: "true", effect: NoExecute}
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 1
        preference:
          matchExpressions: [{key: agones.dev/agones-system, operator: Exists}]
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector: {matchLabels: {app.kubernetes.io/name: regatta-agent}}
          matchLabelKeys: [pod-template-hash]
podAnnotations: {}
# The agent stays out of Istio's mesh: it has TLS of its own, and the API server, which calls it, is in no mesh.
podLabels: {sidecar.istio.io/inject: "false", istio.io/dataplane-mode: none}
# Laid over the restricted profile. The user is the image's, 65532, unless the platform assigns one.
podSecurityContext: {}
# Further flags and variables of `regatta agent`.
extraArgs: []
extraEnv: []

# Has cert-manager issue the agent's certificate. Otherwise the agent makes its own.
certManager:
  enabled: false
  # An issuer that fills in ca.crt, such as {kind: ClusterIssuer, name: internal}. Empty means a new CA.
  issuerRef: {}

networkPolicy:
  enabled: false
  # Peers that may read metrics and fleet summaries. Empty means every Pod of the cluster.
  metricsFrom: []

# These two need the Prometheus Operator.
serviceMonitor: {enabled: false, interval: 30s, labels: {}}
prometheusRule: {enabled: false, labels: {}}
