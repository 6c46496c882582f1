apiVersion: v1
kind: ServiceAccount
metadata:
  {{- include "trimtab.metadata" . | nindent 2 }}
  annotations: {{ include "trimtab.texts" .Values.serviceAccount.annotations }}

{{- if eq (toString .Values.rbac.create) "true" }}
{{- $name := include "trimtab.name" . }}
{{- $shard := default dict (.Values.config).shard }}
{{- $only := default list $shard.namespaces }}
{{- if kindIs "string" $only }}{{ $only = nospace $only | splitList "," | compact }}{{ end }}

{{- /* Each grant is rules and the namespaces that get them, where "" is the cluster. */}}
{{- $leases := dict "apiGroups" (list "coordination.k8s.io") "resources" (list "leases") }}
{{- $lease := list $name (include "trimtab.text" $shard.name) | compact | join "-" }}
{{- $election := list (merge (dict "verbs" (list "create")) $leases) (merge (dict "verbs" (list "get" "update") "resourceNames" (list $lease)) $leases) }}
{{- $claimed := list (printf "trimtab-claim.%s.%s" .Release.Namespace $lease) }}
{{- $claim := list (merge (dict "verbs" (list "list" "create")) $leases) (merge (dict "verbs" (list "patch") "resourceNames" $claimed) $leases) }}
{{- /* Virtual nodes are the one controller that makes no claim. */}}
{{- $claimsIn := ternary list (list "kube-system") (empty (without .Values.controllers "virtual-node-controller")) }}
{{- $secrets := list (dict "apiGroups" (list "") "resources" (list "secrets") "verbs" (list "get")) }}
{{- $grants := list (dict "rules" $election "in" (list .Release.Namespace)) (dict "rules" $claim "in" $claimsIn) (dict "rules" $secrets "in" .Values.rbac.secretNamespaces) }}

{{- $declared := .Files.Get "generated/rights.yaml" | fromYaml }}
{{- $places := dict "cluster" (list "") "watches" (ternary $only (list "") (eq (len $only) 1)) "acts" (default (list "") $only) }}
{{- range .Values.controllers }}
{{- range get $declared . }}
{{- if or (not .when) (include "trimtab.isOn" (list $ .when)) }}
{{- $grants = append $grants (dict "rules" .rules "in" (get $places (toString .scope) | default (list .namespace))) }}
{{- end }}
{{- end }}
{{- end }}

{{- $roles := dict }}
{{- range $grant := $grants }}
{{- range $grant.in }}
{{- $_ := set $roles . (concat (get $roles . | default list) $grant.rules | uniq) }}
{{- end }}
{{- end }}

{{- $role := printf "%s:%s" .Release.Namespace $name }}
{{- range $namespace, $rules := $roles }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $metadata := dict "name" $role "labels" (include "trimtab.labels" $ | fromYaml) }}
{{- if $namespace }}{{ $_ := set $metadata "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- range $rules }}
  - {{ toJson . }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $role | quote }}
subjects:
  - kind: ServiceAccount
    name: {{ $name }}
    namespace: {{ $.Release.Namespace | quote }}
{{- end }}
{{- end }}
