{{- $prefix := .Values.subjectPrefix }}
{{- $tls := .Values.nats.tls }}
{{- $bundled := printf "%s://%s-nats.%s.svc:4222" (ternary "tls" "nats" $tls) $prefix .Release.Namespace }}
{{- with .Values.settings }}
apiVersion: v1
kind: ConfigMap
metadata: {{ include "rondo.metadata" (dict "root" $ "component" "settings") }}
data:
  {{- range $name, $value := . }}
  {{ quote $name }}: {{ kindIs "string" $value | ternary $value (toJson $value) | toJson }}
  {{- end }}
{{- end }}
{{- range $stage, $values := .Values.stages }}
{{- $it := dict "root" $ "component" $stage }}
{{- $labels := include "rondo.labels" $it }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{ include "rondo.metadata" $it }}
spec:
  {{- /* Without a count, applying again does not undo an autoscaler's or an operator's. */}}
  {{- if hasKey $values "replicas" }}
  replicas: {{ $values.replicas }}
  {{- end }}
  selector: {matchLabels: {{ $labels }}}
  template:
    metadata:
      labels: {{ $labels }}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8080"
        {{- if eq $stage "synthesizer" }}
        {{- /* The image is repeated here, where kustomize can replace it along with the container's. */}}
        rondo.dev/executor-image: {{ quote $.Values.image }}
        {{- end }}
        {{- with $.Values.settings }}
        rondo.dev/configuration: {{ toJson . | sha256sum | trunc 12 | quote }}
        {{- end }}
    spec:
      {{- include "rondo.pod" $it | nindent 6 }}
      {{- /* A process gives the work in hand 20 s. */}}
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector: {matchLabels: {{ $labels }}}
      containers:
        - name: rondo
          image: {{ quote $.Values.image }}
          args: [run, --roles={{ $stage }}]
          env:
            - {name: NATS_URL, value: {{ $.Values.nats.url | default $bundled | quote }}}
            - {name: RONDO_SYSTEM_NAMESPACE, value: {{ quote $.Release.Namespace }}}
            - {name: RONDO_SUBJECT_PREFIX, value: {{ quote $prefix }}}
            {{- if eq $stage "synthesizer" }}
            - name: RONDO_EXECUTOR_IMAGE
              valueFrom: {fieldRef: {fieldPath: "metadata.annotations['rondo.dev/executor-image']"}}
            - {name: RONDO_SYNTHESIZER_POD_NAMESPACE, value: {{ $prefix }}-functions}
            {{- end }}
            {{- if $tls }}
            - {name: NATS_CA, value: /etc/rondo/nats-ca/ca.crt}
            {{- end }}
          envFrom:
            - configMapRef: {name: {{ $prefix }}-settings, optional: true}
            {{- /* The bundled server makes these Secrets as it starts, and the stages wait for them. One's own may need none. */}}
            - secretRef: {name: {{ $prefix }}-nats-{{ $stage }}, optional: {{ not (empty $.Values.nats.url) }}}
          ports: [{name: metrics, containerPort: 8080}, {name: health, containerPort: 8081}]
          livenessProbe: {httpGet: {path: /healthz, port: health}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: health}, periodSeconds: 3, timeoutSeconds: 5, failureThreshold: 3}
          resources: {{ toJson $values.resources }}
          securityContext: {{ include "rondo.containerSecurity" . }}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: nats, mountPath: /etc/rondo/nats, readOnly: true}
            {{- if $tls }}
            - {name: nats-ca, mountPath: /etc/rondo/nats-ca, readOnly: true}
            {{- end }}
            {{- range $.Values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: nats, secret: {secretName: {{ $prefix }}-nats-{{ $stage }}, optional: true}}
        {{- if $tls }}
        - {name: nats-ca, secret: {secretName: {{ $prefix }}-nats-tls, items: [{key: ca.crt, path: ca.crt}]}}
        {{- end }}
        {{- range $.Values.volumes }}
        - {{ toJson . }}
        {{- end }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {{ include "rondo.metadata" $it }}
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector: {matchLabels: {{ $labels }}}
{{- end }}
