image:
  # Where `make images REGISTRY=...` pushed them. Empty suits images loaded onto the nodes.
  registry: ""
  # Empty means the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  # Names of Secrets.
  pullSecrets: []

# The host names and IP addresses by which agents and callers outside this cluster
# reach the hub. Its certificate is for these, and for the Service's names.
hosts: []

# Whatever stands in front of the hub must pass TLS through.
service: {type: ClusterIP, port: 443, annotations: {}}

# The Secret with the CA and the admin token. The hub makes it if there is none, and an uninstall leaves it.
keysSecret: regatta-hub-keys

etcd:
  # URLs of an external etcd. With none, one is embedded, on the volume below.
  endpoints: []
  # A Secret with ca.crt, tls.crt and tls.key for those endpoints.
  tlsSecret: ""

# The embedded etcd's volume. An uninstall leaves it.
persistence:
  size: 4Gi
  # Null means the cluster's default class.
  storageClassName: null

policies:
  # A ConfigMap of policy files for the hub to follow.
  configMap: ""
  # Deletes the policies that are taken out of it.
  prune: false

# Namespaces in which a cluster may allocate from the others.
agentNamespaces: ["*"]

replicas: 1
logLevel: info
resources:
  requests: {cpu: 100m, memory: 256Mi}
priorityClassName: ""
nodeSelector: {}
tolerations: []
affinity: {}
podAnnotations: {}
podLabels: {}
# Laid over the restricted profile. Set runAsUser and fsGroup to null where the platform assigns them.
podSecurityContext: {runAsUser: 65532, fsGroup: 65532, fsGroupChangePolicy: OnRootMismatch}
# Further flags, variables and volumes of `regatta hub`.
extraArgs: []
extraEnv: []
extraVolumes: []
extraVolumeMounts: []

networkPolicy:
  enabled: false
  # Peers that may reach the API. Empty means anyone.
  apiFrom: []
  # Peers that may read metrics. Empty means every Pod of the cluster.
  metricsFrom: []

# These two need the Prometheus Operator.
serviceMonitor: {enabled: false, interval: 30s, labels: {}}
prometheusRule: {enabled: false, labels: {}}
