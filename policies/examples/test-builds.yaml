# yaml-language-server: $schema=../schema.json
#
# A build that costs nothing until someone asks for it. A request that waits
# counts as demand, and starts a server:
#
#   regatta allocate --fleet build-1042 --wait 2m
apiVersion: regatta.dev/v1
kind: GlobalFleet
metadata: {name: build-1042}
spec:
  fleet:
    template:
      spec:
        ports: [{name: default, containerPort: 7654}]
        template:
          spec:
            containers: [{name: game, image: regatta-example-game}]
  capacity:
    buffer: 0                      # nothing idles
    maxReplicas: 3
  placement:
    targets:
      - clusterSelector: {matchLabels: {regatta.dev/cluster: eu}}   # a cluster by name
