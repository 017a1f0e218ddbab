# yaml-language-server: $schema=../schema.json
#
# The same number of spare servers in every cluster, those that join later included.
apiVersion: regatta.dev/v1
kind: GlobalFleet
metadata: {name: lobby}
spec:
  fleet:
    template:
      spec:
        ports: [{name: default, containerPort: 7654}]
        template:
          spec:
            containers: [{name: game, image: regatta-example-game}]
  capacity:
    buffer: 8            # spare Ready servers over all clusters, on top of the matches
    maxReplicas: 200     # the ceiling on the bill
  placement:
    division: Even
