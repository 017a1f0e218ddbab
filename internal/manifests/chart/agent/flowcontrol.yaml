# By default the API server's Priority and Fairness has the agent share its seats with
# every other service account, among them the matchmakers whose requests wait for it.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: PriorityLevelConfiguration
metadata:
  name: regatta-agent
spec:
  type: Limited
  limited:
    nominalConcurrencyShares: 50
    # Lent seats take up to 10 s to come back, which is too late for a burst of allocations.
    lendablePercent: 25
    limitResponse:
      type: Queue
      queuing: {queues: 64, handSize: 6, queueLengthLimit: 100}
---
# A renewal of the Lease never queues behind the agent's own writes.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: regatta-agent-lease
spec:
  priorityLevelConfiguration: {name: leader-election}
  matchingPrecedence: 250
  distinguisherMethod: {type: ByUser}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: regatta-agent, namespace: regatta-system}
      resourceRules:
        - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, create, update], namespaces: ["*"]}
---
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: regatta-agent
spec:
  priorityLevelConfiguration: {name: regatta-agent}
  matchingPrecedence: 750
  # A scale-up in one namespace holds up neither another nor the sidecars' token reviews.
  distinguisherMethod: {type: ByNamespace}
  rules:
    - subjects:
        - kind: ServiceAccount
          serviceAccount: {name: regatta-agent, namespace: regatta-system}
      resourceRules:
        - {apiGroups: ["*"], resources: ["*"], verbs: ["*"], namespaces: ["*"], clusterScope: true}
      nonResourceRules:
        - {nonResourceURLs: ["*"], verbs: ["*"]}
---
# An allocation would keep its seat for as long as it waits for a server, and the API server
# cannot tell one fleet's from another's. So on any limited level, however large, one sold-out
# fleet would shut out the rest. The API server only passes these requests on: the agent bounds
# them, fleet by fleet, and the writes that they cause count against its level above.
apiVersion: flowcontrol.apiserver.k8s.io/v1
kind: FlowSchema
metadata:
  name: regatta-allocations
spec:
  priorityLevelConfiguration: {name: exempt}
  matchingPrecedence: 740
  rules:
    - subjects:
        - kind: Group
          group: {name: "system:authenticated"}
      resourceRules:
        - {apiGroups: [allocation.agones.dev], resources: [gameserverallocations], verbs: [create], namespaces: ["*"]}
