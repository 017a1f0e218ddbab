# For installs without Helm, which makes its own with --create-namespace.
apiVersion: v1
kind: Namespace
metadata:
  name: regatta-system
