{{/* The configuration of the bundled NATS server. `rondo manifests` renders this chart with its own definition of this. */}}
{{- define "rondo.natsConfiguration" }}{{ .Files.Get "nats.conf" }}{{ end }}
