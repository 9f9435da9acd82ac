{{/* What only Helm can give. `rondo manifests` renders this chart with its own definitions of these. */}}

{{/* The configuration of the bundled NATS server. */}}
{{- define "rondo.natsConfiguration" }}{{ .Files.Get "nats.conf" }}{{ end }}

{{/* Empty unless the cluster is OpenShift. */}}
{{- define "rondo.isOpenShift" }}{{ if .Capabilities.APIVersions.Has "security.openshift.io/v1" }}true{{ end }}{{ end }}
