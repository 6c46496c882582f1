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

{{- define "trimtab.container" -}}
{{- $repository := required "set image.repository to an image built from the Dockerfile" .Values.image.repository }}
{{- $tag := .Values.image.tag }}
{{- if and (kindIs "float64" $tag) (lt $tag 100.0) }}
{{- fail (printf "image.tag is the number %v, which may have been written %v.0: quote it, or use --set-string" $tag $tag) }}
{{- end -}}
name: trimtab
image: {{ printf "%v:%s" $repository (include "trimtab.text" $tag | default .Chart.AppVersion) | quote }}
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

{{/* A string, boolean or whole number as text. Printed directly, a long number would get an exponent. */}}
{{- define "trimtab.text" -}}
{{- if kindIs "float64" . }}
{{- if ne (floor .) . }}{{ fail (printf "the number %v stands where text is wanted: quote it" .) }}{{ end }}
{{- int64 . }}
{{- else if not (kindIs "invalid" .) }}
{{- . }}
{{- end }}
{{- end }}

{{/* A map of labels or annotations as JSON, with each value as text. */}}
{{- define "trimtab.texts" -}}
{{- $texts := dict }}
{{- range $key, $value := . }}
{{- $_ := set $texts $key (include "trimtab.text" $value) }}
{{- end }}
{{- toJson $texts }}
{{- end }}

{{/* The value at a dotted key of the config, as JSON less its quotes, so that true and "true" are one. Takes the root and the key. */}}
{{- define "trimtab.setting" -}}
{{- $at := (index . 0).Values.config }}
{{- range splitList "." (index . 1) }}
{{- $at = index (default dict $at) . }}
{{- end }}
{{- toJson $at | replace "\"" "" }}
{{- end }}

{{/* "true" if the config turns this key on, and otherwise empty. Takes the root and the key. */}}
{{- define "trimtab.isOn" -}}
{{ if eq (include "trimtab.setting" .) "true" }}true{{ end }}
{{- end }}

{{/* Seconds for a pod to stop in: the manager's wait for work under way, and 15 more to hand the Lease over. */}}
{{- define "trimtab.usualGrace" -}}
{{- $timeout := include "trimtab.text" (.Values.config).shutdownTimeout | default "30s" }}
{{- $units := dict "ns" 1e-9 "us" 1e-6 "ms" 1e-3 "s" 1 "m" 60 "h" 3600 "d" 86400 }}
{{- $seconds := 15 }}
{{- range regexFindAll "[0-9.]+[a-z]+" $timeout -1 }}
{{- $seconds = mulf (regexFind "[0-9.]+" .) (get $units (regexFind "[a-z]+" .)) | addf $seconds }}
{{- end }}
{{- ceil $seconds | int64 }}
{{- end }}

{{/* Changes when a setting does that a running manager cannot take. */}}
{{- define "trimtab.restartChecksum" -}}
{{- $given := dict }}
{{- range .Files.Get "generated/restart-keys.json" | fromJsonArray }}
{{- $_ := set $given . (include "trimtab.setting" (list $ .)) }}
{{- end }}
{{- list .Values.controllers $given | toJson | sha256sum }}
{{- end }}
