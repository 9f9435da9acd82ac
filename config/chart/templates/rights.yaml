{{- /* Functions run apart from the stages, because whoever may create or enter a pod has every identity of its namespace. */}}
{{- $functions := print .Values.subjectPrefix "-functions" }}
{{- if eq $functions .Release.Namespace }}{{ fail (print "the release cannot be in " $functions ", where functions run") }}{{ end }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ $functions }}
  labels: {pod-security.kubernetes.io/enforce: restricted}
{{- range keys .Values.stages | sortAlpha }}
{{- $it := dict "root" $ "component" . }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{ include "rondo.metadata" $it }}
{{- template "rondo.grant" merge (dict "rules" (include "rondo.ownRules" .)) $it }}
{{- /* Even an empty role is made, since the admission policy can guard only an existing one. */}}
{{- if ne . "slicer" }}
{{- $annotations := dict "rondo.dev/rights" (include "rondo.rightsFlags" $) }}
{{- template "rondo.grant" merge (dict "rules" (include "rondo.objectRules" $it) "suffix" "-objects" "annotations" $annotations) $it }}
{{- end }}
{{- template "rondo.grant" merge (dict "rules" (include "rondo.localRules" .) "namespace" $.Release.Namespace) $it }}
{{- end }}
{{- $pods := include "rondo.rule" (list "" "pods" "list watch create delete deletecollection") }}
{{- $exec := include "rondo.rule" (list "" "pods/exec" "get create") }}
{{- template "rondo.grant" dict "root" $ "component" "synthesizer" "namespace" $functions "rules" (print $pods $exec) }}
