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
{{- toJson $given | sha256sum }}
{{- end }}
