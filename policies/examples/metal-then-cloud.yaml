# yaml-language-server: $schema=../schema.json
#
# Hardware that is already paid for fills first. The cloud takes what does not fit,
# in the same region, and is the first to empty again.
apiVersion: regatta.dev/v1
kind: GlobalFleet
metadata: {name: siege}
spec:
  fleet:
    template:
      spec:
        ports: [{name: default, containerPort: 7654}]
        template:
          spec:
            containers: [{name: game, image: regatta-example-game}]
  capacity: {buffer: 12, maxReplicas: 600}
  placement:
    regions: {eu: 2, us: 1}        # other regions get no Fleet
    targets:
      # Full at 200 servers, or sooner if its Pods cannot be scheduled.
      - clusterSelector: {matchLabels: {host: metal}}
        maxReplicas: 200
      # One warm server keeps the image pulled and a node up.
      - clusterSelector: {matchLabels: {host: cloud}}
        tier: 1
        minBuffer: 1
  overrides:
    - clusterSelector: {matchLabels: {host: metal}}
      imageRegistry: registry.example/mirror
      nodeSelector: {pool: games}
  failover: {after: 60s}
