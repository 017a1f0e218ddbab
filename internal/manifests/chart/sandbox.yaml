# Only the sandbox installs this file. In a release, Helm makes the namespace, and
# the value allocationPolicies.namespaces says where the agent may read Secrets.
apiVersion: v1
kind: Namespace
metadata:
  name: regatta-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: regatta-agent-policy-secrets
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: regatta-agent-policy-secrets}
subjects:
  - {kind: ServiceAccount, name: regatta-agent, namespace: regatta-system}
