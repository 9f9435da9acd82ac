{{- /* The bundled NATS server has one replica and no lasting disk, since it holds nothing that cannot be rebuilt. */}}
{{- if contains "@" .Values.nats.url }}
{{- fail "nats.url has credentials, which would be readable in the Deployments; put them in each stage's Secret" }}
{{- else if and .Values.nats.url .Values.nats.tls }}
{{- fail "nats.tls is for the bundled server; for your own, use a tls:// URL" }}
{{- else if not .Values.nats.url }}
{{- $it := dict "root" $ "component" "nats" }}
{{- $name := include "rondo.name" $it }}
{{- $tls := .Values.nats.tls }}
{{- $configuration := include "rondo.natsConfiguration" . | replace "rondo" .Values.subjectPrefix | replace "RONDO" (upper .Values.subjectPrefix) }}
{{- $rules := include "rondo.rule" (list "" "secrets" "create") }}
{{- if $tls }}
{{- $configuration = print $configuration "tls { cert_file: /etc/nats-tls/tls.crt, key_file: /etc/nats-tls/tls.key }\n" }}
{{- $rules = print $rules (include "rondo.rule" (list "" "secrets" "get" (list (print $name "-tls")))) }}
{{- end }}
apiVersion: v1
kind: ServiceAccount
metadata: {{ include "rondo.metadata" $it }}
{{- template "rondo.grant" merge (dict "rules" $rules "namespace" .Release.Namespace) $it }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{ include "rondo.metadata" $it }}
data:
  nats.conf: | {{- $configuration | trim | nindent 4 }}
---
apiVersion: v1
kind: Service
metadata: {{ include "rondo.metadata" $it }}
spec:
  selector: {{ include "rondo.labels" $it }}
  {{- /* The server speaks first, so a service mesh that waits to detect the protocol would hang. */}}
  ports: [{name: client, port: 4222, appProtocol: tcp}, {name: monitor, port: 8222, appProtocol: http}]
---
apiVersion: apps/v1
kind: Deployment
metadata: {{ include "rondo.metadata" $it }}
spec:
  {{- /* Two servers that know nothing of each other would each get some of the stages. */}}
  replicas: 1
  strategy: {type: Recreate}
  selector: {matchLabels: {{ include "rondo.labels" $it }}}
  template:
    metadata:
      labels: {{ include "rondo.labels" $it }}
      annotations: {rondo.dev/configuration: {{ sha256sum $configuration | trunc 12 | quote }}}
    spec:
      {{- include "rondo.pod" $it | nindent 6 }}
      {{- /* Only the init container gets a token. */}}
      automountServiceAccountToken: false
      {{- /* Passwords are drawn in the cluster, so that these manifests hold no secret and are the same each time. */}}
      initContainers:
        - name: passwords
          image: {{ quote .Values.image }}
          args:
            - setup
            - nats-secrets
            - --system-namespace={{ .Release.Namespace }}
            - --subject-prefix={{ .Values.subjectPrefix }}
            {{- if $tls }}
            - --nats-tls
            {{- end }}
          resources: {requests: {cpu: 10m, memory: 32Mi}}
          securityContext: {{ include "rondo.containerSecurity" . }}
          volumeMounts:
            - {name: account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            {{- if $tls }}
            - {name: tls, mountPath: /etc/nats-tls}
            {{- end }}
      containers:
        - name: nats
          image: {{ quote .Values.nats.image }}
          args: [--config, /etc/nats/nats.conf]
          env:
            {{- range list "watcher" "synthesizer" "slicer" "applier" "publisher" "monitor" "operator" }}
            - name: {{ upper . }}_PASSWORD
              valueFrom: {secretKeyRef: {name: {{ $name }}-{{ . }}, key: NATS_PASSWORD}}
            {{- end }}
          ports: [{name: client, containerPort: 4222}, {name: monitor, containerPort: 8222}]
          {{- /* After a failed write, as to a full disk, the server refuses all writes until it is restarted. */}}
          livenessProbe: {httpGet: {path: /healthz, port: monitor}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /healthz, port: monitor}, periodSeconds: 2, timeoutSeconds: 5, failureThreshold: 5}
          resources: {requests: {cpu: 50m, memory: 128Mi}}
          securityContext: {{ include "rondo.containerSecurity" . }}
          volumeMounts:
            - {name: config, mountPath: /etc/nats}
            - {name: data, mountPath: /data}
            {{- if $tls }}
            - {name: tls, mountPath: /etc/nats-tls}
            {{- end }}
      volumes:
        - {name: config, configMap: {name: {{ $name }}}}
        - {name: data, emptyDir: {}}
        - name: account
          projected:
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
              - downwardAPI: {items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]}
        {{- if $tls }}
        {{- /* A Secret's own volume would be filled only some time after the init container has made the Secret. */}}
        - {name: tls, emptyDir: {medium: Memory}}
        {{- end }}
{{- end }}
