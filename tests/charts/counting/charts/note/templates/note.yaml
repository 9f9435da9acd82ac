apiVersion: v1
kind: ConfigMap
metadata:
  name: note
data:
  revision: {{ printf "%d, of type %T" .Release.Revision .Release.Revision | quote }}
