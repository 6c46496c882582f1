{{- if not .Values.controllers }}
{{- fail (printf "set controllers to those to run, out of: %s" (.Files.Get "generated/rights.yaml" | fromYaml | keys | sortAlpha | join ", ")) }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "trimtab.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels:
      {{- include "trimtab.selector" . | nindent 6 }}
  strategy:
    # A pod that refuses its settings never gets ready, and so never replaces one that works.
    rollingUpdate: { maxSurge: 1, maxUnavailable: {{ if .Values.hostNetwork }}1{{ else }}0{{ end }} }
  template:
    metadata:
      labels:
        {{- include "trimtab.labels" . | nindent 8 }}
      annotations:
        trimtab.dev/restart-checksum: {{ include "trimtab.restartChecksum" . | quote }}
        {{- range $key, $value := .Values.podAnnotations }}
        {{ $key | quote }}: {{ $value | quote }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "trimtab.name" . }}
      # Past the default shutdownTimeout, so that the Lease is handed over.
      terminationGracePeriodSeconds: 45
      enableServiceLinks: false
      hostNetwork: {{ .Values.hostNetwork }}
      priorityClassName: {{ .Values.priorityClassName | quote }}
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      affinity: {{ toJson .Values.affinity }}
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
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: trimtab
          image: {{ printf "%s:%s" (required "set image.repository to an image built from the Dockerfile" .Values.image.repository) (default .Chart.AppVersion .Values.image.tag | toString) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --config=/etc/trimtab/config.yaml
            - --controllers={{ join "," .Values.controllers }}
            - --leader-elect-resource-name={{ include "trimtab.name" . }}
            - --leader-elect-resource-namespace={{ .Release.Namespace }}
            - --status-address=:10290
          ports:
            - { name: status, containerPort: 10290 }
          readinessProbe:
            httpGet: { path: /readyz, port: status }
            periodSeconds: 5
            timeoutSeconds: 5
          livenessProbe:
            httpGet: { path: /healthz, port: status }
            timeoutSeconds: 5
            failureThreshold: 6
          resources: {{ toJson .Values.resources }}
          terminationMessagePolicy: FallbackToLogsOnError
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            # The whole folder: a file mounted by subPath is never updated.
            - { name: config, mountPath: /etc/trimtab, readOnly: true }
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
