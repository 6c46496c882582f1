{{- define "trimtab.monitoringMetadata" -}}
{{ include "trimtab.metadata" . }}
  {{- range $key, $value := .Values.monitoring.labels }}
  {{ $key | quote }}: {{ include "trimtab.text" $value | quote }}
  {{- end }}
{{- end }}

{{- if eq (toString .Values.monitoring.podMonitor) "true" }}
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

{{- if eq (toString .Values.monitoring.alerts) "true" }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  {{- include "trimtab.monitoringMetadata" . | nindent 2 }}
spec:
  {{- .Files.Get "monitoring/alerts.yaml" | nindent 2 }}
{{- end }}

{{- if eq (toString .Values.monitoring.dashboard) "true" }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "trimtab.name" . }}-dashboard
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- merge (dict "grafana_dashboard" "1") (include "trimtab.texts" .Values.monitoring.labels | fromJson) (include "trimtab.labels" . | fromYaml) | toYaml | nindent 4 }}
data:
  trimtab.json: {{ .Files.Get "generated/dashboard.json" | quote }}
{{- end }}
