{{/* Where the pods go unless the values say otherwise. A dry run does no job, so it pushes no other pod aside. */}}
{{- define "trimtab.usualPlacement" -}}
{{- $acting := ternary list .Values.controllers (eq (include "trimtab.isOn" (list . "dryRun")) "true") }}
{{- $givesAddresses := and (has "node-ipam-controller" $acting) (include "trimtab.isOn" (list . "nodeIPAM.allocateNodeCIDRs")) }}
{{- $tendsNodes := or (has "node-lifecycle-controller" $acting) (has "taint-eviction-controller" $acting) (has "node-ipam-controller" $acting) -}}
# The pod network cannot start until nodes have their addresses.
hostNetwork: {{ not (empty $givesAddresses) }}
affinity:
  # The scheduler passes over the spread constraints on nodes that have no zone label.
  podAntiAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        podAffinityTerm:
          topologyKey: kubernetes.io/hostname
          labelSelector:
            matchLabels:
              {{- include "trimtab.selector" . | nindent 14 }}
{{- if $tendsNodes }}
  # Only preferred, since a hosted control plane has no nodes.
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - weight: 100
        preference:
          matchExpressions:
            - { key: node-role.kubernetes.io/control-plane, operator: Exists }
priorityClassName: system-cluster-critical
tolerations:
  - { key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule }
  - { key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule }
  - { key: CriticalAddonsOnly, operator: Exists }
  # A new node keeps these until the node controllers have run. NoExecute is left out, so that a failed node is left.
  - { key: node.kubernetes.io/not-ready, operator: Exists, effect: NoSchedule }
  - { key: node.kubernetes.io/network-unavailable, operator: Exists, effect: NoSchedule }
{{- end }}
{{- end }}

{{/* The usual placement as JSON, with each of the user's values in place of ours. An empty one counts as given. */}}
{{- define "trimtab.chosenPlacement" -}}
{{- $chosen := include "trimtab.usualPlacement" . | fromYaml }}
{{- range $key, $value := pick .Values "hostNetwork" "affinity" "priorityClassName" "tolerations" }}
{{- if not (kindIs "invalid" $value) }}{{ $_ := set $chosen $key $value }}{{ end }}
{{- end }}
{{- $_ := set $chosen "hostNetwork" (eq (toString $chosen.hostNetwork) "true") }}
{{- include "trimtab.typed" $chosen }}
{{- toJson $chosen }}
{{- end }}

{{/* Changes a part of a pod's spec in place, so that its numbers and strings are of the types that the API server takes. */}}
{{- define "trimtab.typed" -}}
{{- if kindIs "slice" . }}
{{- range . }}{{ include "trimtab.typed" . }}{{ end }}
{{- else if kindIs "map" . }}
{{- range $key, $value := . }}
{{- if kindIs "invalid" $value }}
{{- else if has $key (list "weight" "tolerationSeconds") }}
{{- if regexMatch "^(0|[1-9][0-9]*)$" (toString $value) }}{{ $_ := set $ $key (int64 $value) }}{{ end }}
{{- else if eq $key "value" }}
{{- $_ := set $ $key (include "trimtab.text" $value) }}
{{- else if eq $key "matchLabels" }}
{{- $_ := set $ $key (include "trimtab.texts" $value | fromJson) }}
{{- else if and (eq $key "values") (kindIs "slice" $value) }}
{{- $texts := list }}
{{- range $value }}{{ $texts = append $texts (include "trimtab.text" .) }}{{ end }}
{{- $_ := set $ $key $texts }}
{{- else }}
{{- include "trimtab.typed" $value }}
{{- end }}
{{- end }}
{{- end }}
{{- end }}

{{/* What the specs of all the chart's pods have in common. */}}
{{- define "trimtab.placement" -}}
{{- $chosen := include "trimtab.chosenPlacement" . | fromJson -}}
enableServiceLinks: false
hostNetwork: {{ $chosen.hostNetwork }}
# On the host's network, drain hooks could otherwise not find a Service by its name.
dnsPolicy: {{ ternary "ClusterFirstWithHostNet" "ClusterFirst" $chosen.hostNetwork }}
priorityClassName: {{ include "trimtab.text" $chosen.priorityClassName | quote }}
imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
nodeSelector: {{ include "trimtab.texts" .Values.nodeSelector }}
tolerations: {{ default list $chosen.tolerations | toJson }}
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  seccompProfile: { type: RuntimeDefault }
{{- end }}
