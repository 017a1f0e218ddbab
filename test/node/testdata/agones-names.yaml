agones: {names: true}
allocator:
  enabled: true
  service: {type: ClusterIP, clusterIP: 10.79.0.11}
ping:
  http: {enabled: true, service: {type: ClusterIP}}
  udp: {enabled: true, service: {type: ClusterIP}}
