{{- /*
A rollout's budget refuses every eviction, and its finalizer waits for the controller, so neither may outlive that.
This runs after the chart has taken the manager's rights away, so that it cannot put them back. It therefore needs rights of its own.
Where the user brings the roles, it runs with those.
*/ -}}
{{- $name := include "trimtab.name" . }}
{{- $hasOurRoles := eq (toString .Values.rbac.create) "true" }}
{{- $runs := and (has "rollout-controller" .Values.controllers) (not (include "trimtab.isOn" (list . "dryRun"))) }}
{{- $labels := include "trimtab.labels" . | fromYaml }}
{{- $marker := printf "%s-ran-rollouts" $name }}
{{- $ranLast := false }}
{{- $ran := false }}
{{- if and .Release.IsUpgrade (not $runs) }}
{{- $old := lookup "v1" "ConfigMap" .Release.Namespace $name | dig "data" "config.yaml" "" | fromYaml }}
{{- $ranLast = and (has "rollout-controller" (default list $old.controllers)) (ne (toString $old.dryRun) "true") }}
{{- $ran = or $ranLast (lookup "v1" "ConfigMap" .Release.Namespace $marker) }}
{{- end }}

{{- $events := list }}
{{- if or $runs $ran }}{{ $events = append $events "post-delete" }}{{ end }}
{{- /* The user's roles may be narrowed once the rollouts have ended, so later upgrades do not try again with them. */}}
{{- if or $ranLast (and $ran $hasOurRoles) }}{{ $events = append $events "post-upgrade" }}{{ end }}
{{- if and $hasOurRoles (not $runs) }}
{{- /*
A rollback runs the hooks of the revision that it returns to, which cannot know what ran after it.
Every cluster has this Role, so only `helm template` finds none. Its output has no rollback, and would keep a hook's roles for good.
*/}}
{{- if lookup "rbac.authorization.k8s.io/v1" "Role" "kube-system" "extension-apiserver-authentication-reader" }}
{{- $events = append $events "post-rollback" }}
{{- end }}
{{- end }}

{{- if $ran }}
---
# Tells later revisions that this release has run rollouts, in case a clean-up failed or was skipped.
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $marker }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
{{- end }}

{{- if $events }}
{{- /* Roles that the user brings are bound to the manager's account, which an uninstall makes again for a moment. */}}
{{- $account := ternary (printf "%s-cleanup" $name) $name $hasOurRoles }}
{{- $hook := dict "helm.sh/hook" (join "," $events) "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded,hook-failed" }}
{{- $accountHook := ternary $hook (merge (dict "helm.sh/hook" "post-delete") $hook) $hasOurRoles }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
  {{- /* If an uninstall is interrupted, these let the next install take the account over. */}}
  annotations: {{ merge (dict "meta.helm.sh/release-name" .Release.Name "meta.helm.sh/release-namespace" .Release.Namespace) $accountHook | toJson }}

{{- if $hasOurRoles }}
{{- $rules := list }}
{{- range get (.Files.Get "generated/rights.yaml" | fromYaml) "rollout-controller" }}
{{- /* The controller's rights, less those that remove a pod. */}}
{{- range .rules }}
{{- $resources := without .resources "pods/eviction" "statefulsets/scale" }}
{{- $verbs := ternary (without .verbs "delete") .verbs (has "pods" .resources) }}
{{- if $resources }}{{ $rules = append $rules (dict "apiGroups" .apiGroups "resources" $resources "verbs" $verbs) }}{{ end }}
{{- end }}
{{- end }}
{{- $roles := dict "" $rules }}
{{- range .Values.rbac.secretNamespaces }}
{{- $_ := set $roles . (list (dict "apiGroups" (list "") "resources" (list "secrets") "verbs" (list "get"))) }}
{{- end }}
{{- $role := printf "%s:%s" .Release.Namespace $account }}
{{- range $namespace, $rules := $roles }}
{{- $kind := ternary "ClusterRole" "Role" (empty $namespace) }}
{{- $metadata := dict "name" $role "labels" $labels "annotations" $hook }}
{{- if $namespace }}{{ $_ := set $metadata "namespace" $namespace }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{ toJson $metadata }}
rules: {{ toJson $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{ toJson $metadata }}
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $role | quote }} }
subjects: [{ kind: ServiceAccount, name: {{ $account }}, namespace: {{ $.Release.Namespace | quote }} }]
{{- end }}
{{- end }}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}-cleanup
  namespace: {{ .Release.Namespace | quote }}
  # The manager's labels, so that the network policies that let it reach the hooks hold for this pod too.
  labels: {{ toJson $labels }}
  annotations: {{ merge (dict "helm.sh/hook-weight" "1" "helm.sh/hook-output-log-policy" "hook-succeeded,hook-failed") $hook | toJson }}
spec:
  restartPolicy: Never
  serviceAccountName: {{ $account }}
  {{- include "trimtab.placement" . | nindent 2 }}
  containers:
    - {{- include "trimtab.container" . | nindent 6 }}
      args:
        - cleanup
        {{- if not $runs }}
        - --release={{ .Release.Name }}
        - --release-namespace={{ .Release.Namespace }}
        - --restart-checksum={{ include "trimtab.restartChecksum" . }}
        {{- end }}
  volumes:
    # Every container of the chart mounts this, and the command reads no file.
    - { name: config, emptyDir: {} }
{{- end }}
