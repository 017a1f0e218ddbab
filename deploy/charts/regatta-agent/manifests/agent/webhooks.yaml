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
      - {apiGroups: [agones.dev], apiVersions: [v1], resources: [gameservers], operations: [CREATE]}
      - {apiGroups: [agones.dev], apiVersions: [v1], resources: [gameserversets, fleets], operations: [CREATE, UPDATE]}
      - {apiGroups: [autoscaling.agones.dev], apiVersions: [v1], resources: [fleetautoscalers], operations: [CREATE, UPDATE]}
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
      - {apiGroups: [agones.dev], apiVersions: [v1], resources: [gameservers], operations: [CREATE]}
      - {apiGroups: [agones.dev], apiVersions: [v1], resources: [gameserversets, fleets], operations: [CREATE, UPDATE]}
      - {apiGroups: [autoscaling.agones.dev], apiVersions: [v1], resources: [fleetautoscalers], operations: [CREATE, UPDATE]}
    matchConditions:
      - name: not-the-agent
        expression: request.userInfo.username != 'system:serviceaccount:regatta-system:regatta-agent'
      - name: new-or-edited
        expression: >-
          oldObject == null || object.spec != oldObject.spec ||
          object.metadata.?annotations != oldObject.metadata.?annotations
