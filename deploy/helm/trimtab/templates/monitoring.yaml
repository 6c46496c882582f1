{{- define "trimtab.monitoringMetadata" -}}
{{ include "trimtab.metadata" . }}
  {{- range $key, $value := .Values.monitoring.labels }}
  {{ $key | quote }}: {{ $value | quote }}
  {{- end }}
{{- end }}

{{- if .Values.monitoring.podMonitor }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  {{- include "trimtab.monitoringMetadata" . | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "trimtab.selector" . | nindent 6 }}
  podMetricsEndpoints:
    # Pod GC's counters name the pod's namespace, which ours must not replace.
    - { port: status, honorLabels: true }
{{- end }}

{{- if .Values.monitoring.alerts }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "trimtab.monitoringMetadata" . | nindent 2 }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}

{{- if .Values.monitoring.dashboard }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "trimtab.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict "grafana_dashboard" "1") .Values.monitoring.labels (include "trimtab.labels" . | fromYaml) | toYaml | nindent 4 }}
data:
  trimtab.json: {{ .Files.Get "generated/dashboard.json" | quote }}
{{- end }}
