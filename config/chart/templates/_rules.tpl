{{/* One rule, from a list of its group, resources and verbs, and perhaps a list of names. */}}
{{- define "rondo.rule" }}
{{- $rule := dict "apiGroups" (list (index . 0)) "resources" (splitList " " (index . 1)) "verbs" (splitList " " (index . 2)) }}
{{- if gt (len .) 3 }}{{ $_ := set $rule "resourceNames" (index . 3) }}{{ end }}
- {{ toJson $rule }}
{{- end }}

{{/* A rule for each of a list of resources, with some verbs. */}}
{{- define "rondo.rulesOver" }}
{{- range index . 0 }}
{{- $parts := splitn "." 2 . }}
{{- template "rondo.rule" list ($parts._1 | default (ternary "*" "" (eq . "*"))) $parts._0 (index $ 1) }}
{{- end }}
{{- end }}

{{/* What a stage needs for Rondo's own kinds. */}}
{{- define "rondo.ownRules" }}
{{- $eno := "eno.azure.io" }}
{{- template "rondo.rule" list "apiextensions.k8s.io" "customresourcedefinitions" "get" (list "compositions.eno.azure.io" "synthesizers.eno.azure.io" "resourceslices.eno.azure.io" "symphonies.eno.azure.io" "synthesizerrevisions.rondo.dev" "inputsnapshots.rondo.dev") }}
{{- template "rondo.rule" list $eno "compositions/status" "patch" }}
{{- template "rondo.rule" list "" "events" "create patch" }}
{{- if eq . "watcher" }}
{{- template "rondo.rule" list $eno "compositions" "get list watch create patch delete deletecollection" }}
{{- template "rondo.rule" list $eno "symphonies" "get list watch patch deletecollection" }}
{{- template "rondo.rule" list $eno "resourceslices" "list watch patch delete deletecollection" }}
{{- /* With `escalate`, the admission policy lets the watcher write the Compositions of instances and Symphonies. */}}
{{- template "rondo.rule" list $eno "synthesizers" "get list watch patch escalate" }}
{{- template "rondo.rule" list "rondo.dev" "synthesizerrevisions inputsnapshots" "get list watch create patch delete" }}
{{- template "rondo.rule" list $eno "symphonies/status synthesizers/status" "patch" }}
{{- /* Some clusters demand this of whoever names an owner whose deletion must wait. */}}
{{- template "rondo.rule" list $eno "symphonies/finalizers" "update" }}
{{- template "rondo.rule" list "" "namespaces" "get list watch create delete" }}
{{- template "rondo.rule" list "apiextensions.k8s.io" "customresourcedefinitions" "list watch" }}
{{- template "rondo.rule" list "apiregistration.k8s.io" "apiservices" "list watch" }}
{{- else if eq . "synthesizer" }}
{{- template "rondo.rule" list $eno "resourceslices" "get" }}
{{- /* A preflight lists the Compositions, and reports to their Synthesizer. */}}
{{- template "rondo.rule" list $eno "compositions synthesizers" "get list" }}
{{- template "rondo.rule" list $eno "synthesizers/status" "patch" }}
{{- template "rondo.rule" list "rondo.dev" "synthesizerrevisions" "get list patch" }}
{{- template "rondo.rule" list "rondo.dev" "inputsnapshots" "get list" }}
{{- else if eq . "slicer" }}
{{- template "rondo.rule" list $eno "compositions" "get" }}
{{- template "rondo.rule" list $eno "resourceslices" "get create" }}
{{- template "rondo.rule" list $eno "compositions/finalizers" "update" }}
{{- else }}
{{- template "rondo.rule" list $eno "compositions" "get patch" }}
{{- template "rondo.rule" list $eno "symphonies" "get" }}
{{- /* Only a list shows which other Compositions want an object that Eno applied. */}}
{{- template "rondo.rule" list $eno "resourceslices" "get list" }}
{{- template "rondo.rule" list $eno "resourceslices/status" "update" }}
{{- template "rondo.rule" list "" "namespaces" "get" }}
{{- end }}
{{- end }}

{{/* What it needs in the release's namespace. */}}
{{- define "rondo.localRules" }}
{{- if eq . "watcher" }}
{{- /* Each part of a --resource-filter has a Lease, whose name is not known here. */}}
{{- template "rondo.rule" list "coordination.k8s.io" "leases" "get list watch create patch" }}
{{- end }}
{{- template "rondo.rule" list "" "secrets" "get list watch" (list "rondo-sealing-key") }}
{{- /* RBAC cannot restrict the name of an object that is being created. */}}
{{- template "rondo.rule" list "" "secrets" "create" }}
{{- end }}

{{- define "rondo.impersonation" }}
{{- if has "*" . }}{{ template "rondo.rule" list "" "serviceaccounts" "impersonate" }}
{{- else if . }}{{ template "rondo.rule" list "" "serviceaccounts" "impersonate" . }}
{{- end }}
{{- end }}

{{/* What it needs for inputs and outputs. This takes a dict of `root` and `component`. */}}
{{- define "rondo.objectRules" }}
{{- $rights := dict "inputs" (list "*") "outputs" (list "*") "serviceAccounts" (list "*") }}
{{- range $name, $list := .root.Values.rights }}{{ $_ := set $rights $name $list }}{{ end }}
{{- $all := has "*" $rights.outputs }}
{{- $groups := hasKey $rights "apiGroups" | ternary $rights.apiGroups ($all | ternary (list "*") list) }}
{{- if eq .component "watcher" }}
{{- template "rondo.rulesOver" list (concat $rights.inputs $rights.outputs) "get list watch" }}
{{- /* RBAC cannot bound the CRDs that are written by their group. */}}
{{- if $groups }}{{ template "rondo.rule" list "apiextensions.k8s.io" "customresourcedefinitions" "get create update delete" }}{{ end }}
{{- range $groups }}{{ template "rondo.rule" list . "*" "get list watch patch" }}{{ end }}
{{- else if eq .component "synthesizer" }}
{{- /* A function looks up its own objects. */}}
{{- template "rondo.rulesOver" list (concat $rights.inputs $rights.outputs) "get list" }}
{{- template "rondo.impersonation" $rights.serviceAccounts }}
{{- /* Generated values are stored in Secrets. */}}
{{- if or $all (has "secrets" $rights.outputs) }}{{ template "rondo.rule" list "" "secrets" "create update" }}{{ end }}
{{- else if eq .component "applier" }}
{{- template "rondo.rulesOver" list $rights.outputs "get list create update patch delete" }}
{{- template "rondo.impersonation" $rights.serviceAccounts }}
{{- /* Kubeconfigs are read from Secrets. */}}
{{- if or (has "*" $rights.inputs) (has "secrets" $rights.inputs) }}{{ template "rondo.rule" list "" "secrets" "get" }}{{ end }}
{{- /* A Namespace is deleted only when nothing in it is wanted, whatever its kind. */}}
{{- if or $all (has "namespaces" $rights.outputs) }}{{ template "rondo.rule" list "*" "*" "list" }}{{ end }}
{{- /* Without these verbs nobody may grant a right that they lack. A list of outputs is meant as a bound. */}}
{{- if $all }}{{ template "rondo.rule" list "rbac.authorization.k8s.io" "roles clusterroles" "bind escalate" }}{{ end }}
{{- /* The author of a Synthesizer answers for the Compositions that it outputs. */}}
{{- if or $all (has "compositions.eno.azure.io" $rights.outputs) (has "symphonies.eno.azure.io" $rights.outputs) }}
{{- template "rondo.rule" list "eno.azure.io" "synthesizers" "escalate" }}
{{- end }}
{{- /* Pods tell an outage from a scale-up, and a CRD tells whether its resources get a Ready condition. */}}
{{- template "rondo.rule" list "" "pods" "list" }}
{{- template "rondo.rule" list "apiextensions.k8s.io" "customresourcedefinitions" "get" }}
{{- /* A deleted Composition's objects go only if its instance does, so the applier reads instances. */}}
{{- range $groups }}{{ template "rondo.rule" list . "*" "get" }}{{ end }}
{{- end }}
{{- end }}

{{/* The values under `rights` that were given, as the flags of `rondo manifests`. */}}
{{- define "rondo.rightsFlags" }}
{{- $flags := list }}
{{- range list "inputs" "outputs" "serviceAccounts" "apiGroups" }}
{{- if hasKey $.Values.rights . }}{{ $flags = append $flags (printf "--%s=%s" (kebabcase .) (get $.Values.rights . | join ",")) }}{{ end }}
{{- end }}
{{- join " " $flags }}
{{- end }}
