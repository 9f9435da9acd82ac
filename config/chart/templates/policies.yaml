{{- range .Files.Get "policies.json" | replace "subject-prefix" .Values.subjectPrefix | fromJsonArray }}
---
{{ toJson . }}
{{- end }}
