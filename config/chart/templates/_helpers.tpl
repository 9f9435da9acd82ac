{{/* These take a dict of `root` and `component`. */}}

{{- define "rondo.name" -}}
{{ .root.Values.subjectPrefix }}-{{ .component }}
{{- end }}

{{- define "rondo.labels" -}}
{{ dict "app.kubernetes.io/name" "rondo" "app.kubernetes.io/instance" .root.Values.subjectPrefix "app.kubernetes.io/component" .component | toJson }}
{{- end }}

{{- define "rondo.metadata" -}}
{name: {{ include "rondo.name" . }}, namespace: {{ quote .root.Release.Namespace }}, labels: {{ include "rondo.labels" . }}}
{{- end }}

{{/* The fields that all pods' specs have. Service links are off, since their variables would begin with RONDO_. */}}
{{- define "rondo.pod" -}}
{{- $security := dict "runAsNonRoot" true "seccompProfile" (dict "type" "RuntimeDefault") }}
{{- if not (or .root.Values.assignedUser (include "rondo.isOpenShift" .root)) }}
{{- $security = merge $security (dict "runAsUser" 65532 "runAsGroup" 65532) }}
{{- end }}
{{- $own := dict "serviceAccountName" (include "rondo.name" .) "enableServiceLinks" false "securityContext" $security }}
{{- mergeOverwrite $own (deepCopy .root.Values.podSpec) | toYaml }}
{{- end }}

{{- define "rondo.containerSecurity" -}}
{allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: {drop: [ALL]}}
{{- end }}

{{/* A role with its binding. It also takes `rules` as YAML, and perhaps a `namespace`, a `suffix` for the name, and `annotations` for the role. */}}
{{- define "rondo.grant" }}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespace) }}
{{- $name := print (include "rondo.name" .) (default "" .suffix) }}
{{- $metadata := dict "name" $name "labels" (include "rondo.labels" . | fromJson) }}
{{- with .namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{ merge (pick . "annotations") $metadata | toJson }}
rules: {{ fromYamlArray .rules | uniq | toJson }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{ toJson $metadata }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ $name }}}
subjects: [{kind: ServiceAccount, name: {{ include "rondo.name" . }}, namespace: {{ quote .root.Release.Namespace }}}]
{{- end }}
