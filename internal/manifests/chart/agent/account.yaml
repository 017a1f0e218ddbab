apiVersion: v1
kind: ServiceAccount
metadata:
  name: regatta-agent
  namespace: regatta-system
