{{- range list "stays" "mended" }}
{{- $isSloppy := or (eq . "stays") (not $.Values.strict) }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ . }}
spec:
  {{- if not $.Values.strict }}
  minReadySeconds: 5
  {{- end }}
  selector: {matchLabels: {app: {{ . }}}}
  template:
    metadata: {labels: {app: {{ . }}}}
    spec:
      containers:
        - name: web
          image: web:{{ $.Release.Revision }}
          {{- if eq . "stays" }}
          env: [{name: LEVEL, value: info}, {name: LEVEL, value: debug}]
          {{- end }}
          {{- if $isSloppy }}
          securityContext: {fsGroup: 1000, runAsNonRoot: true}
          {{- end }}
{{- end }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: hook
  annotations: {helm.sh/hook: "pre-install,pre-upgrade"}
misplaced: true
