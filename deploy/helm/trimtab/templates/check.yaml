{{- /* An upgrade changes the roles and the file under the running pods, so a faulty config must stop it first. */ -}}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "trimtab.name" . }}-check
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    helm.sh/hook: pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
    helm.sh/hook-output-log-policy: hook-failed
    trimtab.dev/config: {{ include "trimtab.config" . | quote }}
spec:
  restartPolicy: Never
  automountServiceAccountToken: false
  {{- include "trimtab.placement" . | nindent 2 }}
  containers:
    - {{- include "trimtab.container" . | nindent 6 }}
      args: [config, check, /etc/trimtab/config.yaml]
  volumes:
    - name: config
      downwardAPI:
        items:
          - path: config.yaml
            fieldRef: { fieldPath: "metadata.annotations['trimtab.dev/config']" }
