# yaml-language-server: $schema=../schema.json
#
# The clusters that the other examples are written for. Labels belong to the hub:
# an agent never asserts them. A document may come before its cluster joins.
apiVersion: regatta.dev/v1
kind: Cluster
metadata: {name: eu-metal, labels: {region: eu, host: metal}}
spec: {cost: 1}          # relative; for routes that rank by Cost
---
apiVersion: regatta.dev/v1
kind: Cluster
metadata: {name: eu, labels: {region: eu, host: cloud}}
spec: {cost: 3}
---
apiVersion: regatta.dev/v1
kind: Cluster
metadata: {name: us, labels: {region: us, host: cloud}}
spec: {cost: 3}
---
apiVersion: regatta.dev/v1
kind: Cluster
metadata: {name: ap, labels: {region: ap, host: cloud}}
spec: {cost: 4}
