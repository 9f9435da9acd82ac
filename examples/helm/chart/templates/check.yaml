{{- if .Values.checkFirst }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-check
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
spec:
  template:
    spec:
      restartPolicy: Never
      containers:
        - name: check
          image: {{ .Values.image | quote }}
          args: [--version]
{{- end }}
