# yaml-language-server: $schema=../schema.json
#
# What `make demo` applies: the example game on the sandbox's three clusters.
apiVersion: regatta.dev/v1
kind: GlobalFleet
metadata: {name: arena, namespace: default}
spec:
  fleet:
    template:
      spec:
        ports: [{name: default, containerPort: 7654}]
        template:
          spec:
            containers: [{name: game, image: regatta-example-game}]
  capacity:
    buffer: 6          # spare Ready servers over all clusters
    maxReplicas: 30
  placement:
    targets:           # 3 in eu, 2 in us, 1 in ap
      - {clusterSelector: {matchLabels: {region: eu}}, weight: 3}
      - {clusterSelector: {matchLabels: {region: us}}, weight: 2}
      - {clusterSelector: {matchLabels: {region: ap}}, weight: 1}
---
apiVersion: regatta.dev/v1
kind: AllocationRoute
metadata: {name: ranked, namespace: default}
spec:
  fleets: [{name: arena}]
  rankBy: [Latency, MostReady]
  latencyTolerance: 15ms
