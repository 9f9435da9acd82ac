apiVersion: v1
kind: ConfigMap
metadata:
  name: seen
data:
  dials: {{ .Capabilities.APIVersions.Has "dials.example.com/v1" | quote }}
  gauges: {{ .Capabilities.APIVersions.Has "gauges.example.com/v1" | quote }}
