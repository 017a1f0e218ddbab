apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/containerd/containerd.sock
volumePluginDir: /var/lib/kubelet/volume-plugins
clusterDNS: [10.77.0.1]
clusterDomain: cluster.local
resolvConf: ""
# The node shares a machine: it tunes nothing, and the machine's disk and swap are not its concern.
featureGates: {KubeletInUserNamespace: true}
oomScoreAdj: 0
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 50Mi}
volumeStatsAggPeriod: 2s
