apiVersion: v1
kind: Namespace
metadata:
  name: regatta-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: regatta-agent
  namespace: regatta-system
