# The webhooks skip the agent's own writes, and those that only move finalizers or
# owners, so that neither waits for the agent. The agent fills in caBundle.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: regatta-agent
webhooks:
  - name: default.regatta.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      service: {namespace: regatta-system, name: regatta-agent, port: 443, path: /admission/default}
    rules:
      - {apiGroups: [agones.dev], apiVersions: [v1], resources: [gameservers], operations: [CREATE], scope: "*"}
      - {apiGroups: [agones.dev], apiVersions: [v1], resources: [gameserversets, fleets], operations: [CREATE, UPDATE], scope: "*"}
      - {apiGroups: [autoscaling.agones.dev], apiVersions: [v1], resources: [fleetautoscalers], operations: [CREATE, UPDATE], scope: "*"}
    matchConditions:
      - name: not-the-agent
        expression: request.userInfo.username != 'system:serviceaccount:regatta-system:regatta-agent'
      - name: new-or-edited
        expression: >-
          oldObject == null || object.spec != oldObject.spec ||
          object.metadata.?annotations != oldObject.metadata.?annotations
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: regatta-agent
webhooks:
  - name: validate.regatta.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      service: {namespace: regatta-system, name: regatta-agent, port: 443, path: /admission/validate}
    rules:
      - {apiGroups: [agones.dev], apiVersions: [v1], resources: [gameservers], operations: [CREATE], scope: "*"}
      - {apiGroups: [agones.dev], apiVersions: [v1], resources: [gameserversets, fleets], operations: [CREATE, UPDATE], scope: "*"}
      - {apiGroups: [autoscaling.agones.dev], apiVersions: [v1], resources: [fleetautoscalers], operations: [CREATE, UPDATE], scope: "*"}
    matchConditions:
      - name: not-the-agent
        expression: request.userInfo.username != 'system:serviceaccount:regatta-system:regatta-agent'
      - name: new-or-edited
        expression: >-
          oldObject == null || object.spec != oldObject.spec ||
          object.metadata.?annotations != oldObject.metadata.?annotations
  # Refuses to delete a placed Fleet, or a set of one, that has matches. The agent
  # counts them, because a status lags.
  - name: keep-matches.regatta.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Ignore
    clientConfig:
      service: {namespace: regatta-system, name: regatta-agent, port: 443, path: /admission/deletion}
    rules:
      - {apiGroups: [agones.dev], apiVersions: [v1], resources: [gameserversets, fleets], operations: [DELETE], scope: "*"}
    matchConditions:
      - name: not-the-agent-or-kubernetes
        expression: >-
          !(request.userInfo.username in ['system:serviceaccount:regatta-system:regatta-agent', 'system:kube-controller-manager',
          'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:namespace-controller'])
  # While no agent answers, the status decides. The name is all that the API server's error shows.
  - name: placed-fleet-has-matches.regatta.dev
    admissionReviewVersions: [v1]
    sideEffects: None
    failurePolicy: Fail
    clientConfig:
      service: {namespace: regatta-system, name: regatta-agent, port: 443, path: /admission/deletion}
    rules:
      - {apiGroups: [agones.dev], apiVersions: [v1], resources: [fleets], operations: [DELETE], scope: "*"}
    objectSelector:
      matchExpressions:
        - {key: regatta.dev/global-fleet, operator: Exists}
        - {key: regatta.dev/allow-deletion, operator: NotIn, values: ["true"]}
    matchConditions:
      - name: not-the-agent-or-kubernetes
        expression: >-
          !(request.userInfo.username in ['system:serviceaccount:regatta-system:regatta-agent', 'system:kube-controller-manager',
          'system:serviceaccount:kube-system:generic-garbage-collector', 'system:serviceaccount:kube-system:namespace-controller'])
      - name: has-matches
        expression: oldObject.?status.?allocatedReplicas.orValue(0) + oldObject.?status.?reservedReplicas.orValue(0) > 0
