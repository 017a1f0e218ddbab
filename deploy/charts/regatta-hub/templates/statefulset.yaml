{{- $etcd := .Values.etcd }}
{{- if gt (int .Values.replicas) 1 }}{{ fail "replicas: hubs do not share their clusters, so run one" }}{{ end }}
{{- if and $etcd.tlsSecret (not $etcd.endpoints) }}{{ fail "etcd.tlsSecret needs etcd.endpoints" }}{{ end }}
{{- if and .Values.policies.prune (not .Values.policies.configMap) }}{{ fail "policies.prune needs policies.configMap" }}{{ end }}
{{- $service := printf "regatta-hub.%s" .Release.Namespace }}
{{- $names := concat .Values.hosts (list "regatta-hub" $service (print $service ".svc") (print $service ".svc.cluster.local")) }}
apiVersion: apps/v1
kind: StatefulSet
{{ include "hub.metadata" (list . "regatta-hub") }}
spec:
  replicas: {{ .Values.replicas }}
  serviceName: regatta-hub-replicas
  # In order, a Pod that never gets ready would block the upgrade that mends it.
  podManagementPolicy: Parallel
  selector:
    matchLabels: {{- include "hub.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "hub.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: regatta-hub
      # Only the container that fetches the keys talks to Kubernetes.
      automountServiceAccountToken: false
      # A Service named regatta-... would set variables that read as flags.
      enableServiceLinks: false
      securityContext:
        {{- $restricted := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
        {{- mergeOverwrite $restricted (.Values.podSecurityContext | default dict) | toYaml | nindent 8 }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "hub.selector" $ | nindent 14 }}
        {{- end }}
      {{- range $field, $value := pick .Values "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{ $field }}: {{- toYaml $value | nindent 8 }}
      {{- end }}
      {{- end }}
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- range . }}
        - name: {{ quote . }}
        {{- end }}
      {{- end }}
      initContainers:
        - name: keys
          {{- include "hub.container" . | nindent 10 }}
          args: [hub, keys, --data-dir=/var/lib/regatta, "--secret={{ .Release.Namespace }}/{{ .Values.keysSecret }}"]
          volumeMounts:
            - {name: data, mountPath: /var/lib/regatta}
            - {name: kubernetes, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
      containers:
        - name: hub
          {{- include "hub.container" . | nindent 10 }}
          args:
            - hub
            - --data-dir=/var/lib/regatta
            - --listen=:7443
            - --http-listen=:7080
            - --allow-plaintext-http
            - --log-level={{ .Values.logLevel }}
            - {{ print "--tls-names=" (join "," $names) | quote }}
            - {{ print "--agent-namespaces=" (join "," .Values.agentNamespaces) | quote }}
            {{- with $etcd.endpoints }}
            - {{ print "--etcd-endpoints=" (join "," .) | quote }}
            {{- end }}
            {{- if $etcd.tlsSecret }}
            - --etcd-ca-file=/etc/regatta/etcd/ca.crt
            - --etcd-cert-file=/etc/regatta/etcd/tls.crt
            - --etcd-key-file=/etc/regatta/etcd/tls.key
            {{- end }}
            {{- if .Values.policies.configMap }}
            - --policy-dir=/etc/regatta/policies
            - --policy-prune={{ .Values.policies.prune }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            # For `kubectl exec regatta-hub-0 -- regatta ...`.
            - {name: REGATTA_CONFIG, value: /etc/regatta/cli/config.yaml}
            - {name: REGATTA_JOIN_ADDRESS, value: {{ include "hub.address" . | quote }}}
            - {name: REGATTA_IMAGE_REGISTRY, value: {{ .Values.image.registry | quote }}}
            - {name: REGATTA_IMAGE_TAG, value: {{ .Values.image.tag | quote }}}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: api, containerPort: 7443}
            - {name: http, containerPort: 7080}
          startupProbe:
            httpGet: {path: /live, port: http}
            periodSeconds: 1
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /live, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 1
            timeoutSeconds: 5
          volumeMounts:
            - {name: data, mountPath: /var/lib/regatta}
            - {name: cli, mountPath: /etc/regatta/cli, readOnly: true}
            {{- if $etcd.tlsSecret }}
            - {name: etcd, mountPath: /etc/regatta/etcd, readOnly: true}
            {{- end }}
            {{- if .Values.policies.configMap }}
            - {name: policies, mountPath: /etc/regatta/policies, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - {name: cli, configMap: {name: regatta-hub-cli}}
        - name: kubernetes
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
        {{- with $etcd.tlsSecret }}
        - {name: etcd, secret: {secretName: {{ quote . }}}}
        {{- end }}
        {{- with .Values.policies.configMap }}
        - {name: policies, configMap: {name: {{ quote . }}}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
        {{- if $etcd.endpoints }}
        - {name: data, emptyDir: {medium: Memory}}
        {{- else }}
  volumeClaimTemplates:
    - apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data}
      spec:
        accessModes: [ReadWriteOnce]
        resources: {requests: {storage: {{ .Values.persistence.size | quote }}}}
        {{- if kindIs "string" .Values.persistence.storageClassName }}
        storageClassName: {{ .Values.persistence.storageClassName | quote }}
        {{- end }}
        {{- end }}
---
apiVersion: v1
kind: ConfigMap
{{ include "hub.metadata" (list . "regatta-hub-cli") }}
data:
  config.yaml: |
    hubs: ["127.0.0.1:7443"]
    caFile: /var/lib/regatta/ca.crt
    tokenFile: /var/lib/regatta/admin.token
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "hub.metadata" (list . "regatta-hub") }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "hub.selector" . | nindent 6 }}
