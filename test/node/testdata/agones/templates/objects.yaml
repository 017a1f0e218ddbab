{{- range $name, $role := dict "controller" "agones.dev/role" "extensions" "agones.dev/role" "allocator" "multicluster.agones.dev/role" }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: agones-{{ $name }}}
spec:
  replicas: 1
  selector: {matchLabels: { {{ $role }}: {{ $name }} }}
  template:
    metadata: {labels: { {{ $role }}: {{ $name }} }}
    # Agones's chart cannot be applied server-side. A repeated variable gives this one that trait.
    spec: {containers: [{name: {{ $name }}, image: "idle:test", env: [{name: TWICE, value: "1"}, {name: TWICE, value: "1"}]}]}
{{- end }}
---
apiVersion: v1
kind: Service
metadata: {name: agones-controller-service}
spec:
  selector: {agones.dev/role: extensions}
  ports: [{name: webhooks, port: 443, targetPort: 8081}]
---
apiVersion: v1
kind: Service
metadata: {name: agones-allocator}
spec:
  clusterIP: 10.79.0.11
  selector: {multicluster.agones.dev/role: allocator}
  ports: [{name: https, port: 443, targetPort: 8443}]
---
apiVersion: apiregistration.k8s.io/v1
kind: APIService
metadata: {name: v1.allocation.agones.dev}
spec:
  group: allocation.agones.dev
  version: v1
  groupPriorityMinimum: 1000
  versionPriority: 15
  caBundle: {{ (genCA "agones" 1).Cert | b64enc }}
  service: {namespace: {{ .Release.Namespace }}, name: agones-controller-service}
{{- range $kind, $name := dict "Mutating" "mutation" "Validating" "validation" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: {{ $kind }}WebhookConfiguration
metadata: {name: agones-{{ $name }}-webhook}
webhooks:
  - name: {{ $name }}s.agones.dev
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig: {service: {namespace: {{ $.Release.Namespace }}, name: agones-controller-service}}
    # Nothing answers, so it leaves alone the GameServer that the test stores.
    rules: [{apiGroups: [agones.dev], apiVersions: [v1], resources: [fleets], operations: [CREATE, UPDATE]}]
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: zzz-agones-mutation-webhook}
webhooks:
  - name: mutations.agones.dev
    sideEffects: None
    admissionReviewVersions: [v1]
    clientConfig: {service: {namespace: {{ .Release.Namespace }}, name: agones-controller-service}}
    objectSelector: {matchLabels: {agones.dev/port: autopilot-passthrough}}
    rules: [{apiGroups: [""], apiVersions: [v1], resources: [pods], operations: [CREATE]}]
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: agones-sdk, namespace: default}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: agones-sdk}
rules: [{apiGroups: [agones.dev], resources: [gameservers], verbs: [list, watch, update, patch]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: agones-sdk-access, namespace: default}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: agones-sdk}
subjects: [{apiGroup: rbac.authorization.k8s.io, kind: User, name: "system:serviceaccount:default:agones-sdk"}]
