apiVersion: v1
kind: Service
metadata: {name: {{ .Release.Name | quote }}}
spec:
  selector: {app: {{ .Release.Name | quote }}}
  ports: [{port: 11211}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: {{ .Release.Name | quote }}}
spec:
  selector: {matchLabels: {app: {{ .Release.Name | quote }}}}
  template:
    metadata: {labels: {app: {{ .Release.Name | quote }}}}
    spec:
      containers:
        - name: memcached
          image: {{ .Values.image | quote }}
          args: [--memory-limit={{ .Values.megabytes }}]
