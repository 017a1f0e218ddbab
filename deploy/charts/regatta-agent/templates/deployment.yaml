{{- $secrets := include "agent.secrets" . | fromYaml }}
{{- $ports := include "agent.ports" . | fromYaml }}
{{- $delay := include "agent.shutdownDelay" . | int }}
apiVersion: apps/v1
kind: Deployment
{{ include "agent.metadata" (list . "regatta-agent") }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    # An old Pod makes way first, since there may be no room for a new one beside it: on a full
    # cluster, or at a node's ports. Only a lone replica on the Pod network waits for its successor.
    rollingUpdate:
      maxSurge: {{ if .Values.hostNetwork }}0{{ else }}1{{ end }}
      maxUnavailable: {{ if or .Values.hostNetwork (gt (int .Values.replicas) 1) }}1{{ else }}0{{ end }}
  {{- with $delay }}
  # What is slow to forget an old Pod is as slow to find a new one.
  minReadySeconds: {{ . }}
  {{- end }}
  selector:
    matchLabels: {{- include "agent.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (include "agent.labels" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- include "agent.podAnnotations" . | nindent 8 }}
    spec:
      serviceAccountName: regatta-agent
      priorityClassName: {{ .Values.priorityClassName | default "regatta-agent" | quote }}
      terminationGracePeriodSeconds: {{ add $delay 30 }}
      {{- if .Values.hostNetwork }}
      hostNetwork: true
      # Autoscalers' webhooks, and perhaps the hub, go by the names of Services.
      dnsPolicy: ClusterFirstWithHostNet
      {{- end }}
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
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels: {{- include "agent.selector" $ | nindent 14 }}
        {{- end }}
      {{- range $field, $value := pick .Values "nodeSelector" "tolerations" "affinity" }}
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
      containers:
        - name: agent
          image: {{ include "agent.image" (list . "regatta") | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - agent
            - --replica-name=$(POD_NAME)
            {{- range $flag, $value := include "agent.flags" . | fromYaml }}
            {{- if $value }}
            - {{ printf "--%s=%s" $flag $value | quote }}
            {{- end }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}
            - {name: POD_IP, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: status.podIP}}}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - {name: api, containerPort: {{ $ports.api }}, protocol: TCP}
            - {name: sidecars, containerPort: {{ $ports.sidecars }}, protocol: TCP}
            - {name: http, containerPort: {{ $ports.http }}, protocol: TCP}
            {{- if .Values.allocator.enabled }}
            - {name: allocator, containerPort: {{ $ports.allocator }}, protocol: TCP}
            {{- end }}
            {{- if .Values.ping.http.enabled }}
            - {name: ping-http, containerPort: {{ $ports.pingHTTP }}, protocol: TCP}
            {{- end }}
            {{- if .Values.ping.udp.enabled }}
            - {name: ping-udp, containerPort: {{ $ports.pingUDP }}, protocol: UDP}
            {{- end }}
          startupProbe:
            httpGet: {path: /live, port: http}
            periodSeconds: 1
            failureThreshold: 300
          livenessProbe:
            httpGet: {path: /live, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /ready, port: http}
            periodSeconds: 2
            timeoutSeconds: 5
          resources: {{- toYaml .Values.resources | nindent 12 }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          {{- with $secrets }}
          volumeMounts:
            {{- range $name, $_ := . }}
            - {name: {{ $name }}, mountPath: /etc/regatta/{{ $name }}, readOnly: true}
            {{- end }}
      volumes:
        {{- range $name, $secret := . }}
        - {name: {{ $name }}, secret: {{ toJson $secret }}}
        {{- end }}
          {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
{{ include "agent.metadata" (list . "regatta-agent") }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: {{- include "agent.selector" . | nindent 6 }}
{{- if not .Values.priorityClassName }}
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: regatta-agent
  labels: {{- include "agent.labels" . | nindent 4 }}
description: The agent is scheduled ahead of waiting games, and never evicts a running one.
value: 1000000
# To make room, the scheduler would end a match as readily as an idle server, whatever the disruption budget says.
preemptionPolicy: Never
{{- end }}
