{{- define "trimtab.name" -}}
{{ if contains "trimtab" .Release.Name }}{{ .Release.Name }}{{ else }}{{ .Release.Name }}-trimtab{{ end }}
{{- end }}

{{- define "trimtab.selector" -}}
app.kubernetes.io/name: trimtab
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "trimtab.labels" -}}
{{ include "trimtab.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "trimtab.metadata" -}}
name: {{ include "trimtab.name" . }}
namespace: {{ .Release.Namespace | quote }}
labels:
  {{- include "trimtab.labels" . | nindent 2 }}
{{- end }}

{{/* The controllers are in the file, and no flag: a manager that sees them change there takes no other change. */}}
{{- define "trimtab.config" -}}
{{- if not .Values.controllers }}
{{- fail (printf "set controllers to those to run, out of: %s" (.Files.Get "generated/rights.yaml" | fromYaml | keys | sortAlpha | join ", ")) }}
{{- end -}}
{{ merge (dict "controllers" .Values.controllers) (default dict .Values.config) | toYaml }}
{{- end }}

{{- define "trimtab.placement" -}}
enableServiceLinks: false
hostNetwork: {{ .Values.hostNetwork }}
priorityClassName: {{ .Values.priorityClassName | quote }}
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: { type: RuntimeDefault }
{{- end }}

{{- define "trimtab.container" -}}
name: trimtab
image: {{ printf "%s:%s" (required "set image.repository to an image built from the Dockerfile" .Values.image.repository) (default .Chart.AppVersion .Values.image.tag) | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
resources: {{ toJson .Values.resources }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: { drop: [ALL] }
volumeMounts:
  # The whole folder: a file mounted by subPath is never updated.
  - { name: config, mountPath: /etc/trimtab, readOnly: true }
{{- end }}

{{/* The value at a dotted key of the config, as JSON. Takes the root and the key. */}}
{{- define "trimtab.setting" -}}
{{- $at := (index . 0).Values.config }}
{{- range splitList "." (index . 1) }}
{{- $at = index (default dict $at) . }}
{{- end }}
{{- toJson $at }}
{{- end }}

{{/* Changes when a setting does that a running manager cannot take. */}}
{{- define "trimtab.restartChecksum" -}}
{{- $given := dict }}
{{- range .Files.Get "generated/restart-keys.json" | fromJsonArray }}
{{- $_ := set $given . (include "trimtab.setting" (list $ .)) }}
{{- end }}
{{- list .Values.controllers $given | toJson | sha256sum }}
{{- end }}
