{{- $placement := include "trimtab.chosenPlacement" . | fromJson -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "trimtab.metadata" . | nindent 2 }}
spec:
  replicas: {{ int64 .Values.replicas }}
  selector:
    matchLabels:
      {{- include "trimtab.selector" . | nindent 6 }}
  strategy:
    # A pod that cannot start never replaces one that works. On the host's network, two cannot share a node.
    rollingUpdate: { maxSurge: 1, maxUnavailable: {{ if $placement.hostNetwork }}1{{ else }}0{{ end }} }
  template:
    metadata:
      labels:
        {{- include "trimtab.labels" . | nindent 8 }}
      annotations:
        trimtab.dev/restart-checksum: {{ include "trimtab.restartChecksum" . | quote }}
        {{- range $key, $value := .Values.podAnnotations }}
        {{ $key | quote }}: {{ include "trimtab.text" $value | quote }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "trimtab.name" . }}
      terminationGracePeriodSeconds: {{ include "trimtab.text" .Values.terminationGracePeriodSeconds | default (include "trimtab.usualGrace" .) }}
      {{- include "trimtab.placement" . | nindent 6 }}
      affinity: {{ toJson $placement.affinity }}
      # The standby must outlive the leader's node, and its zone.
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "trimtab.selector" $ | nindent 14 }}
        {{- end }}
      containers:
        - {{- include "trimtab.container" . | nindent 10 }}
          args:
            - run
            - --config=/etc/trimtab/config.yaml
            - --leader-elect-resource-name={{ include "trimtab.name" . }}
            - --leader-elect-resource-namespace={{ .Release.Namespace }}
            - --status-address=:10290
          ports:
            - { name: status, containerPort: 10290 }
          readinessProbe:
            httpGet: { path: "/readyz?exclude=rivals", port: status }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: status }
            timeoutSeconds: 5
            failureThreshold: 6
      volumes:
        - name: config
          configMap:
            name: {{ include "trimtab.name" . }}
{{- if gt (int .Values.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  {{- include "trimtab.metadata" . | nindent 2 }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      {{- include "trimtab.selector" . | nindent 6 }}
{{- end }}
