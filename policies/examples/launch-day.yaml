# yaml-language-server: $schema=../schema.json
#
# Servers that are up before the players come. Each cluster is sent its part of
# every schedule ahead of time, so they fire even if the hub is down.
apiVersion: regatta.dev/v1
kind: GlobalFleet
metadata: {name: royale}
spec:
  fleet:
    template:
      spec:
        ports: [{name: default, containerPort: 7654}]
        template:
          spec:
            containers: [{name: game, image: regatta-example-game}]
  capacity:
    buffer: 12
    maxReplicas: 600
    schedules:                     # the first that is active wins
      - name: launch
        start: "2036-03-01T15:00:00Z"   # an hour early, for nodes to boot
        end: "2036-03-02T03:00:00Z"
        minReplicas: 600
        buffer: 20%                # grows with the crowd
        maxReplicas: 6000
      - name: friday-night
        cron: "0 18 * * FRI"
        duration: 6h
        timezone: Europe/Paris
        buffer: 60
  placement:
    regions: {eu: 3, us: 2, ap: 1}
