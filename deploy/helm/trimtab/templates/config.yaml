apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "trimtab.metadata" . | nindent 2 }}
data:
  config.yaml: |
    {{- include "trimtab.config" . | nindent 4 }}
