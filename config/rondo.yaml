apiVersion: v1
kind: Namespace
metadata:
  labels:
    pod-security.kubernetes.io/enforce: restricted
  name: rondo-system
---
apiVersion: v1
kind: Namespace
metadata:
  labels:
    pod-security.kubernetes.io/enforce: restricted
  name: rondo-functions
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: watcher
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-watcher
  namespace: rondo-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: watcher
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-watcher
rules:
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - compositions.eno.azure.io
  - resourceslices.eno.azure.io
  - symphonies.eno.azure.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
- apiGroups:
  - eno.azure.io
  resources:
  - compositions/status
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - eno.azure.io
  resources:
  - compositions
  verbs:
  - get
  - list
  - watch
  - create
  - patch
  - delete
  - deletecollection
- apiGroups:
  - eno.azure.io
  resources:
  - symphonies
  verbs:
  - get
  - list
  - watch
  - patch
  - deletecollection
- apiGroups:
  - eno.azure.io
  resources:
  - resourceslices
  verbs:
  - list
  - watch
  - patch
  - delete
  - deletecollection
- apiGroups:
  - eno.azure.io
  resources:
  - synthesizers
  verbs:
  - get
  - list
  - watch
  - patch
- apiGroups:
  - rondo.dev
  resources:
  - synthesizerrevisions
  verbs:
  - list
  - watch
  - create
  - patch
  - delete
- apiGroups:
  - eno.azure.io
  resources:
  - symphonies/status
  - synthesizers/status
  verbs:
  - patch
- apiGroups:
  - eno.azure.io
  resources:
  - symphonies/finalizers
  verbs:
  - update
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
  - list
  - watch
  - create
  - delete
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - list
  - watch
- apiGroups:
  - apiregistration.k8s.io
  resources:
  - apiservices
  verbs:
  - list
  - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: watcher
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-watcher
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rondo-watcher
subjects:
- kind: ServiceAccount
  name: rondo-watcher
  namespace: rondo-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: watcher
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-watcher-objects
rules:
- apiGroups:
  - "*"
  resources:
  - "*"
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
  - create
  - update
  - delete
- apiGroups:
  - "*"
  resources:
  - "*"
  verbs:
  - get
  - list
  - watch
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: watcher
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-watcher-objects
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rondo-watcher-objects
subjects:
- kind: ServiceAccount
  name: rondo-watcher
  namespace: rondo-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: watcher
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-watcher
  namespace: rondo-system
rules:
- apiGroups:
  - coordination.k8s.io
  resources:
  - leases
  verbs:
  - get
  - list
  - watch
  - create
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: watcher
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-watcher
  namespace: rondo-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: rondo-watcher
subjects:
- kind: ServiceAccount
  name: rondo-watcher
  namespace: rondo-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: synthesizer
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-synthesizer
  namespace: rondo-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: synthesizer
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-synthesizer
rules:
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - compositions.eno.azure.io
  - resourceslices.eno.azure.io
  - symphonies.eno.azure.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
- apiGroups:
  - eno.azure.io
  resources:
  - compositions/status
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - eno.azure.io
  resources:
  - resourceslices
  verbs:
  - get
- apiGroups:
  - eno.azure.io
  resources:
  - compositions
  - synthesizers
  verbs:
  - get
  - list
- apiGroups:
  - eno.azure.io
  resources:
  - synthesizers/status
  verbs:
  - patch
- apiGroups:
  - rondo.dev
  resources:
  - synthesizerrevisions
  verbs:
  - get
  - list
  - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: synthesizer
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-synthesizer
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rondo-synthesizer
subjects:
- kind: ServiceAccount
  name: rondo-synthesizer
  namespace: rondo-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: synthesizer
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-synthesizer-objects
rules:
- apiGroups:
  - "*"
  resources:
  - "*"
  verbs:
  - get
  - list
- apiGroups:
  - ""
  resources:
  - serviceaccounts
  verbs:
  - impersonate
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: synthesizer
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-synthesizer-objects
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rondo-synthesizer-objects
subjects:
- kind: ServiceAccount
  name: rondo-synthesizer
  namespace: rondo-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: synthesizer
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-synthesizer
  namespace: rondo-system
rules:
- apiGroups:
  - ""
  resourceNames:
  - rondo-sealing-key
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: synthesizer
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-synthesizer
  namespace: rondo-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: rondo-synthesizer
subjects:
- kind: ServiceAccount
  name: rondo-synthesizer
  namespace: rondo-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: synthesizer
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-synthesizer
  namespace: rondo-functions
rules:
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
  - watch
  - create
  - delete
  - deletecollection
- apiGroups:
  - ""
  resources:
  - pods/exec
  verbs:
  - get
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: synthesizer
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-synthesizer
  namespace: rondo-functions
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: rondo-synthesizer
subjects:
- kind: ServiceAccount
  name: rondo-synthesizer
  namespace: rondo-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: slicer
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-slicer
  namespace: rondo-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: slicer
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-slicer
rules:
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - compositions.eno.azure.io
  - resourceslices.eno.azure.io
  - symphonies.eno.azure.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
- apiGroups:
  - eno.azure.io
  resources:
  - compositions/status
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - eno.azure.io
  resources:
  - compositions
  verbs:
  - get
- apiGroups:
  - eno.azure.io
  resources:
  - resourceslices
  verbs:
  - get
  - create
- apiGroups:
  - eno.azure.io
  resources:
  - compositions/finalizers
  verbs:
  - update
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: slicer
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-slicer
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rondo-slicer
subjects:
- kind: ServiceAccount
  name: rondo-slicer
  namespace: rondo-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: slicer
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-slicer
  namespace: rondo-system
rules:
- apiGroups:
  - ""
  resourceNames:
  - rondo-sealing-key
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: slicer
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-slicer
  namespace: rondo-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: rondo-slicer
subjects:
- kind: ServiceAccount
  name: rondo-slicer
  namespace: rondo-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: applier
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-applier
  namespace: rondo-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: applier
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-applier
rules:
- apiGroups:
  - apiextensions.k8s.io
  resourceNames:
  - compositions.eno.azure.io
  - resourceslices.eno.azure.io
  - symphonies.eno.azure.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
- apiGroups:
  - eno.azure.io
  resources:
  - compositions/status
  verbs:
  - patch
- apiGroups:
  - ""
  resources:
  - events
  verbs:
  - create
  - patch
- apiGroups:
  - eno.azure.io
  resources:
  - compositions
  verbs:
  - get
  - patch
- apiGroups:
  - eno.azure.io
  resources:
  - symphonies
  verbs:
  - get
- apiGroups:
  - eno.azure.io
  resources:
  - resourceslices
  verbs:
  - get
  - list
- apiGroups:
  - eno.azure.io
  resources:
  - resourceslices/status
  verbs:
  - update
- apiGroups:
  - ""
  resources:
  - namespaces
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: applier
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-applier
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rondo-applier
subjects:
- kind: ServiceAccount
  name: rondo-applier
  namespace: rondo-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: applier
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-applier-objects
rules:
- apiGroups:
  - "*"
  resources:
  - "*"
  verbs:
  - get
  - list
  - create
  - update
  - patch
  - delete
- apiGroups:
  - ""
  resources:
  - serviceaccounts
  verbs:
  - impersonate
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - get
- apiGroups:
  - "*"
  resources:
  - "*"
  verbs:
  - list
- apiGroups:
  - rbac.authorization.k8s.io
  resources:
  - roles
  - clusterroles
  verbs:
  - bind
  - escalate
- apiGroups:
  - apiextensions.k8s.io
  resources:
  - customresourcedefinitions
  verbs:
  - get
- apiGroups:
  - "*"
  resources:
  - "*"
  verbs:
  - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/component: applier
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-applier-objects
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: rondo-applier-objects
subjects:
- kind: ServiceAccount
  name: rondo-applier
  namespace: rondo-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: applier
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-applier
  namespace: rondo-system
rules:
- apiGroups:
  - ""
  resourceNames:
  - rondo-sealing-key
  resources:
  - secrets
  verbs:
  - get
  - list
  - watch
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: applier
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-applier
  namespace: rondo-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: rondo-applier
subjects:
- kind: ServiceAccount
  name: rondo-applier
  namespace: rondo-system
---
apiVersion: v1
kind: ServiceAccount
metadata:
  labels:
    app.kubernetes.io/component: nats
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-nats
  namespace: rondo-system
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/component: nats
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-nats
  namespace: rondo-system
rules:
- apiGroups:
  - ""
  resources:
  - secrets
  verbs:
  - create
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/component: nats
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-nats
  namespace: rondo-system
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: rondo-nats
subjects:
- kind: ServiceAccount
  name: rondo-nats
  namespace: rondo-system
---
apiVersion: v1
data:
  nats.conf: |
    port: 4222
    http_port: 8222
    jetstream { store_dir: /data }
    authorization {
      users: [
        {
          user: watcher
          password: $WATCHER_PASSWORD
          permissions {
            publish: [
              "rondo.work.>"
              "rondo.request.synthesize"
              "$JS.API.CONSUMER.INFO.RONDO_WORK.*"
              "$JS.API.STREAM.MSG.GET.RONDO_WORK"
              "$JS.API.STREAM.MSG.DELETE.RONDO_WORK"
              "$JS.API.STREAM.MSG.GET.RONDO_DEAD"
              "$JS.API.STREAM.MSG.DELETE.RONDO_DEAD"
              "$JS.API.STREAM.MSG.GET.RONDO_REQUESTS"
              "$JS.API.STREAM.MSG.DELETE.RONDO_REQUESTS"
              "$JS.API.STREAM.PURGE.OBJ_RONDO_PAYLOADS"
              "rondo.event.>"
              "rondo.dead.watcher"
              "$JS.API.CONSUMER.CREATE.RONDO_REQUESTS.watcher.rondo.request.>"
              "$JS.API.CONSUMER.INFO.RONDO_REQUESTS.watcher"
              "$JS.API.CONSUMER.MSG.NEXT.RONDO_REQUESTS.watcher"
              "$JS.ACK.RONDO_REQUESTS.watcher.>"
              "$JS.ACK.*.*.RONDO_REQUESTS.watcher.>"
              "_INBOX.>"
              "$JS.API.CONSUMER.INFO.RONDO_PARTS.*"
              "$JS.API.STREAM.MSG.GET.RONDO_PARTS"
              "$JS.API.STREAM.MSG.DELETE.RONDO_PARTS"
              "rondo.part.>"
              "$JS.API.STREAM.INFO.RONDO_WORK"
              "$JS.API.STREAM.CREATE.RONDO_WORK"
              "$JS.API.STREAM.INFO.RONDO_EVENTS"
              "$JS.API.STREAM.CREATE.RONDO_EVENTS"
              "$JS.API.STREAM.INFO.RONDO_DEAD"
              "$JS.API.STREAM.CREATE.RONDO_DEAD"
              "$JS.API.STREAM.INFO.RONDO_REQUESTS"
              "$JS.API.STREAM.CREATE.RONDO_REQUESTS"
              "$JS.API.STREAM.INFO.KV_RONDO_LOCKS"
              "$JS.API.STREAM.CREATE.KV_RONDO_LOCKS"
              "$JS.API.STREAM.INFO.OBJ_RONDO_PAYLOADS"
              "$JS.API.STREAM.CREATE.OBJ_RONDO_PAYLOADS"
              "$JS.API.STREAM.INFO.RONDO_PARTS"
              "$JS.API.STREAM.CREATE.RONDO_PARTS"
              "$JS.API.STREAM.UPDATE.RONDO_WORK"
              "$JS.API.STREAM.UPDATE.RONDO_REQUESTS"
              "$JS.API.STREAM.UPDATE.RONDO_EVENTS"
              "$JS.API.STREAM.UPDATE.RONDO_DEAD"
              "$JS.API.STREAM.UPDATE.KV_RONDO_LOCKS"
              "$JS.API.STREAM.UPDATE.OBJ_RONDO_PAYLOADS"
              "$JS.API.STREAM.UPDATE.RONDO_PARTS"
            ]
            subscribe: [
              "_INBOX_rondo-watcher.>"
              "$SRV.*"
              "$SRV.*.rondo-watcher"
              "$SRV.*.rondo-watcher.*"
              "rondo.receipt"
              "rondo.receipt.*"
              "rondo.replay"
            ]
          }
        }
        {
          user: synthesizer
          password: $SYNTHESIZER_PASSWORD
          permissions {
            publish: [
              "rondo.work.slice.>"
              "rondo.receipt"
              "$O.RONDO_PAYLOADS.>"
              "$JS.API.DIRECT.GET.OBJ_RONDO_PAYLOADS.>"
              "rondo.event.>"
              "rondo.dead.synthesizer"
              "$JS.API.CONSUMER.CREATE.RONDO_WORK.synthesizer.rondo.work.synthesize.>"
              "$JS.API.CONSUMER.INFO.RONDO_WORK.synthesizer"
              "$JS.API.CONSUMER.MSG.NEXT.RONDO_WORK.synthesizer"
              "$JS.ACK.RONDO_WORK.synthesizer.>"
              "$JS.ACK.*.*.RONDO_WORK.synthesizer.>"
              "_INBOX.>"
              "$JS.API.STREAM.INFO.RONDO_WORK"
              "$JS.API.STREAM.CREATE.RONDO_WORK"
              "$JS.API.STREAM.INFO.RONDO_EVENTS"
              "$JS.API.STREAM.CREATE.RONDO_EVENTS"
              "$JS.API.STREAM.INFO.RONDO_DEAD"
              "$JS.API.STREAM.CREATE.RONDO_DEAD"
              "$JS.API.STREAM.INFO.OBJ_RONDO_PAYLOADS"
              "$JS.API.STREAM.CREATE.OBJ_RONDO_PAYLOADS"
            ]
            subscribe: [
              "_INBOX_rondo-synthesizer.>"
              "$SRV.*"
              "$SRV.*.rondo-synthesizer"
              "$SRV.*.rondo-synthesizer.*"
            ]
          }
        }
        {
          user: slicer
          password: $SLICER_PASSWORD
          permissions {
            publish: [
              "rondo.work.apply.>"
              "$O.RONDO_PAYLOADS.M.>"
              "$JS.API.DIRECT.GET.OBJ_RONDO_PAYLOADS.>"
              "$JS.API.CONSUMER.CREATE.OBJ_RONDO_PAYLOADS"
              "$JS.API.STREAM.PURGE.OBJ_RONDO_PAYLOADS"
              "$JS.FC.OBJ_RONDO_PAYLOADS.>"
              "$JS.FC.*.*.OBJ_RONDO_PAYLOADS.>"
              "rondo.event.>"
              "rondo.dead.slicer"
              "$JS.API.CONSUMER.CREATE.RONDO_WORK.slicer.rondo.work.slice.>"
              "$JS.API.CONSUMER.INFO.RONDO_WORK.slicer"
              "$JS.API.CONSUMER.MSG.NEXT.RONDO_WORK.slicer"
              "$JS.ACK.RONDO_WORK.slicer.>"
              "$JS.ACK.*.*.RONDO_WORK.slicer.>"
              "_INBOX.>"
              "$JS.API.STREAM.INFO.RONDO_WORK"
              "$JS.API.STREAM.CREATE.RONDO_WORK"
              "$JS.API.STREAM.INFO.RONDO_EVENTS"
              "$JS.API.STREAM.CREATE.RONDO_EVENTS"
              "$JS.API.STREAM.INFO.RONDO_DEAD"
              "$JS.API.STREAM.CREATE.RONDO_DEAD"
              "$JS.API.STREAM.INFO.OBJ_RONDO_PAYLOADS"
              "$JS.API.STREAM.CREATE.OBJ_RONDO_PAYLOADS"
            ]
            subscribe: [
              "_INBOX_rondo-slicer.>"
              "$SRV.*"
              "$SRV.*.rondo-slicer"
              "$SRV.*.rondo-slicer.*"
            ]
          }
        }
        {
          user: applier
          password: $APPLIER_PASSWORD
          permissions {
            publish: [
              "rondo.receipt"
              "$KV.RONDO_LOCKS.>"
              "$JS.API.DIRECT.GET.KV_RONDO_LOCKS.>"
              "rondo.event.>"
              "rondo.dead.applier"
              "$JS.API.CONSUMER.CREATE.RONDO_WORK.applier.rondo.work.apply.>"
              "$JS.API.CONSUMER.INFO.RONDO_WORK.applier"
              "$JS.API.CONSUMER.MSG.NEXT.RONDO_WORK.applier"
              "$JS.ACK.RONDO_WORK.applier.>"
              "$JS.ACK.*.*.RONDO_WORK.applier.>"
              "_INBOX.>"
              "$JS.API.CONSUMER.CREATE.RONDO_PARTS.>"
              "$JS.API.CONSUMER.INFO.RONDO_PARTS.*"
              "$JS.API.CONSUMER.MSG.NEXT.RONDO_PARTS.*"
              "$JS.ACK.RONDO_PARTS.>"
              "$JS.ACK.*.*.RONDO_PARTS.>"
              "rondo.receipt.*"
              "$JS.API.STREAM.INFO.RONDO_WORK"
              "$JS.API.STREAM.CREATE.RONDO_WORK"
              "$JS.API.STREAM.INFO.RONDO_EVENTS"
              "$JS.API.STREAM.CREATE.RONDO_EVENTS"
              "$JS.API.STREAM.INFO.RONDO_DEAD"
              "$JS.API.STREAM.CREATE.RONDO_DEAD"
              "$JS.API.STREAM.INFO.KV_RONDO_LOCKS"
              "$JS.API.STREAM.CREATE.KV_RONDO_LOCKS"
              "$JS.API.STREAM.INFO.RONDO_PARTS"
              "$JS.API.STREAM.CREATE.RONDO_PARTS"
            ]
            subscribe: [
              "_INBOX_rondo-applier.>"
              "$SRV.*"
              "$SRV.*.rondo-applier"
              "$SRV.*.rondo-applier.*"
            ]
          }
        }
        {
          user: publisher
          password: $PUBLISHER_PASSWORD
          permissions {
            publish: [
              "rondo.request.synthesize"
            ]
            subscribe: [
              "rondo.event.>"
              "_INBOX.>"
            ]
          }
        }
        {
          user: monitor
          password: $MONITOR_PASSWORD
          permissions {
            publish: [
              "$SRV.>"
              "$JS.API.INFO"
              "$JS.API.STREAM.NAMES"
              "$JS.API.STREAM.INFO.RONDO_WORK"
              "$JS.API.CONSUMER.LIST.RONDO_WORK"
              "$JS.API.CONSUMER.INFO.RONDO_WORK.*"
              "$JS.API.STREAM.INFO.RONDO_REQUESTS"
              "$JS.API.CONSUMER.LIST.RONDO_REQUESTS"
              "$JS.API.CONSUMER.INFO.RONDO_REQUESTS.*"
              "$JS.API.STREAM.INFO.RONDO_PARTS"
              "$JS.API.CONSUMER.LIST.RONDO_PARTS"
              "$JS.API.CONSUMER.INFO.RONDO_PARTS.*"
              "$JS.API.STREAM.INFO.RONDO_EVENTS"
              "$JS.API.STREAM.MSG.GET.RONDO_EVENTS"
              "$JS.API.STREAM.INFO.RONDO_DEAD"
              "$JS.API.STREAM.MSG.GET.RONDO_DEAD"
            ]
            subscribe: [
              "rondo.event.>"
              "rondo.dead.>"
              "_INBOX.>"
            ]
          }
        }
        {
          user: operator
          password: $OPERATOR_PASSWORD
        }
      ]
    }
kind: ConfigMap
metadata:
  labels:
    app.kubernetes.io/component: nats
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-nats
  namespace: rondo-system
---
apiVersion: v1
kind: Service
metadata:
  labels:
    app.kubernetes.io/component: nats
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-nats
  namespace: rondo-system
spec:
  ports:
  - name: client
    port: 4222
  - name: monitor
    port: 8222
  selector:
    app.kubernetes.io/component: nats
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: nats
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-nats
  namespace: rondo-system
spec:
  replicas: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: nats
      app.kubernetes.io/instance: rondo
      app.kubernetes.io/name: rondo
  strategy:
    type: Recreate
  template:
    metadata:
      annotations:
        rondo.dev/configuration: 728b8cb06936
      labels:
        app.kubernetes.io/component: nats
        app.kubernetes.io/instance: rondo
        app.kubernetes.io/name: rondo
    spec:
      automountServiceAccountToken: false
      containers:
      - args:
        - --config
        - /etc/nats/nats.conf
        env:
        - name: WATCHER_PASSWORD
          valueFrom:
            secretKeyRef:
              key: NATS_PASSWORD
              name: rondo-nats-watcher
        - name: SYNTHESIZER_PASSWORD
          valueFrom:
            secretKeyRef:
              key: NATS_PASSWORD
              name: rondo-nats-synthesizer
        - name: SLICER_PASSWORD
          valueFrom:
            secretKeyRef:
              key: NATS_PASSWORD
              name: rondo-nats-slicer
        - name: APPLIER_PASSWORD
          valueFrom:
            secretKeyRef:
              key: NATS_PASSWORD
              name: rondo-nats-applier
        - name: PUBLISHER_PASSWORD
          valueFrom:
            secretKeyRef:
              key: NATS_PASSWORD
              name: rondo-nats-publisher
        - name: MONITOR_PASSWORD
          valueFrom:
            secretKeyRef:
              key: NATS_PASSWORD
              name: rondo-nats-monitor
        - name: OPERATOR_PASSWORD
          valueFrom:
            secretKeyRef:
              key: NATS_PASSWORD
              name: rondo-nats-operator
        image: nats:2.15.3
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /healthz
            port: monitor
          periodSeconds: 10
          timeoutSeconds: 5
        name: nats
        ports:
        - containerPort: 4222
          name: client
        - containerPort: 8222
          name: monitor
        readinessProbe:
          failureThreshold: 5
          httpGet:
            path: /healthz
            port: monitor
          periodSeconds: 2
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 50m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /etc/nats
          name: config
        - mountPath: /data
          name: data
      enableServiceLinks: false
      initContainers:
      - args:
        - setup
        - nats-secrets
        - --system-namespace=rondo-system
        - --subject-prefix=rondo
        image: rondo:0.2.0
        name: passwords
        resources:
          requests:
            cpu: 10m
            memory: 32Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /var/run/secrets/kubernetes.io/serviceaccount
          name: account
          readOnly: true
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: rondo-nats
      volumes:
      - configMap:
          name: rondo-nats
        name: config
      - emptyDir: {}
        name: data
      - name: account
        projected:
          sources:
          - serviceAccountToken:
              path: token
          - configMap:
              name: kube-root-ca.crt
          - downwardAPI:
              items:
              - fieldRef:
                  fieldPath: metadata.namespace
                path: namespace
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: watcher
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-watcher
  namespace: rondo-system
spec:
  replicas: 2
  selector:
    matchLabels:
      app.kubernetes.io/component: watcher
      app.kubernetes.io/instance: rondo
      app.kubernetes.io/name: rondo
  template:
    metadata:
      annotations:
        prometheus.io/port: "8080"
        prometheus.io/scrape: "true"
      labels:
        app.kubernetes.io/component: watcher
        app.kubernetes.io/instance: rondo
        app.kubernetes.io/name: rondo
    spec:
      containers:
      - args:
        - run
        - --roles=watcher
        env:
        - name: NATS_URL
          value: nats://rondo-nats.rondo-system.svc:4222
        - name: RONDO_SYSTEM_NAMESPACE
          value: rondo-system
        - name: RONDO_SUBJECT_PREFIX
          value: rondo
        envFrom:
        - configMapRef:
            name: rondo-settings
            optional: true
        - secretRef:
            name: rondo-nats-watcher
            optional: false
        image: rondo:0.2.0
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 10
          timeoutSeconds: 5
        name: rondo
        ports:
        - containerPort: 8080
          name: metrics
        - containerPort: 8081
          name: health
        readinessProbe:
          failureThreshold: 3
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 3
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 50m
            memory: 128Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /tmp
          name: tmp
        - mountPath: /etc/rondo/nats
          name: nats
          readOnly: true
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: rondo-watcher
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: watcher
            app.kubernetes.io/instance: rondo
            app.kubernetes.io/name: rondo
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - emptyDir: {}
        name: tmp
      - name: nats
        secret:
          optional: true
          secretName: rondo-nats-watcher
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/component: watcher
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-watcher
  namespace: rondo-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: watcher
      app.kubernetes.io/instance: rondo
      app.kubernetes.io/name: rondo
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: synthesizer
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-synthesizer
  namespace: rondo-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/component: synthesizer
      app.kubernetes.io/instance: rondo
      app.kubernetes.io/name: rondo
  template:
    metadata:
      annotations:
        prometheus.io/port: "8080"
        prometheus.io/scrape: "true"
        rondo.dev/executor-image: rondo:0.2.0
      labels:
        app.kubernetes.io/component: synthesizer
        app.kubernetes.io/instance: rondo
        app.kubernetes.io/name: rondo
    spec:
      containers:
      - args:
        - run
        - --roles=synthesizer
        env:
        - name: NATS_URL
          value: nats://rondo-nats.rondo-system.svc:4222
        - name: RONDO_SYSTEM_NAMESPACE
          value: rondo-system
        - name: RONDO_SUBJECT_PREFIX
          value: rondo
        - name: RONDO_EXECUTOR_IMAGE
          valueFrom:
            fieldRef:
              fieldPath: metadata.annotations['rondo.dev/executor-image']
        - name: RONDO_SYNTHESIZER_POD_NAMESPACE
          value: rondo-functions
        envFrom:
        - configMapRef:
            name: rondo-settings
            optional: true
        - secretRef:
            name: rondo-nats-synthesizer
            optional: false
        image: rondo:0.2.0
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 10
          timeoutSeconds: 5
        name: rondo
        ports:
        - containerPort: 8080
          name: metrics
        - containerPort: 8081
          name: health
        readinessProbe:
          failureThreshold: 3
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 3
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 50m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /tmp
          name: tmp
        - mountPath: /etc/rondo/nats
          name: nats
          readOnly: true
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: rondo-synthesizer
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: synthesizer
            app.kubernetes.io/instance: rondo
            app.kubernetes.io/name: rondo
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - emptyDir: {}
        name: tmp
      - name: nats
        secret:
          optional: true
          secretName: rondo-nats-synthesizer
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/component: synthesizer
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-synthesizer
  namespace: rondo-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: synthesizer
      app.kubernetes.io/instance: rondo
      app.kubernetes.io/name: rondo
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: slicer
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-slicer
  namespace: rondo-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/component: slicer
      app.kubernetes.io/instance: rondo
      app.kubernetes.io/name: rondo
  template:
    metadata:
      annotations:
        prometheus.io/port: "8080"
        prometheus.io/scrape: "true"
      labels:
        app.kubernetes.io/component: slicer
        app.kubernetes.io/instance: rondo
        app.kubernetes.io/name: rondo
    spec:
      containers:
      - args:
        - run
        - --roles=slicer
        env:
        - name: NATS_URL
          value: nats://rondo-nats.rondo-system.svc:4222
        - name: RONDO_SYSTEM_NAMESPACE
          value: rondo-system
        - name: RONDO_SUBJECT_PREFIX
          value: rondo
        envFrom:
        - configMapRef:
            name: rondo-settings
            optional: true
        - secretRef:
            name: rondo-nats-slicer
            optional: false
        image: rondo:0.2.0
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 10
          timeoutSeconds: 5
        name: rondo
        ports:
        - containerPort: 8080
          name: metrics
        - containerPort: 8081
          name: health
        readinessProbe:
          failureThreshold: 3
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 3
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 50m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /tmp
          name: tmp
        - mountPath: /etc/rondo/nats
          name: nats
          readOnly: true
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: rondo-slicer
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: slicer
            app.kubernetes.io/instance: rondo
            app.kubernetes.io/name: rondo
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - emptyDir: {}
        name: tmp
      - name: nats
        secret:
          optional: true
          secretName: rondo-nats-slicer
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/component: slicer
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-slicer
  namespace: rondo-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: slicer
      app.kubernetes.io/instance: rondo
      app.kubernetes.io/name: rondo
  unhealthyPodEvictionPolicy: AlwaysAllow
---
apiVersion: apps/v1
kind: Deployment
metadata:
  labels:
    app.kubernetes.io/component: applier
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-applier
  namespace: rondo-system
spec:
  selector:
    matchLabels:
      app.kubernetes.io/component: applier
      app.kubernetes.io/instance: rondo
      app.kubernetes.io/name: rondo
  template:
    metadata:
      annotations:
        prometheus.io/port: "8080"
        prometheus.io/scrape: "true"
      labels:
        app.kubernetes.io/component: applier
        app.kubernetes.io/instance: rondo
        app.kubernetes.io/name: rondo
    spec:
      containers:
      - args:
        - run
        - --roles=applier
        env:
        - name: NATS_URL
          value: nats://rondo-nats.rondo-system.svc:4222
        - name: RONDO_SYSTEM_NAMESPACE
          value: rondo-system
        - name: RONDO_SUBJECT_PREFIX
          value: rondo
        envFrom:
        - configMapRef:
            name: rondo-settings
            optional: true
        - secretRef:
            name: rondo-nats-applier
            optional: false
        image: rondo:0.2.0
        livenessProbe:
          failureThreshold: 6
          httpGet:
            path: /healthz
            port: health
          periodSeconds: 10
          timeoutSeconds: 5
        name: rondo
        ports:
        - containerPort: 8080
          name: metrics
        - containerPort: 8081
          name: health
        readinessProbe:
          failureThreshold: 3
          httpGet:
            path: /readyz
            port: health
          periodSeconds: 3
          timeoutSeconds: 5
        resources:
          requests:
            cpu: 50m
            memory: 64Mi
        securityContext:
          allowPrivilegeEscalation: false
          capabilities:
            drop:
            - ALL
          readOnlyRootFilesystem: true
        volumeMounts:
        - mountPath: /tmp
          name: tmp
        - mountPath: /etc/rondo/nats
          name: nats
          readOnly: true
      enableServiceLinks: false
      securityContext:
        runAsGroup: 65532
        runAsNonRoot: true
        runAsUser: 65532
        seccompProfile:
          type: RuntimeDefault
      serviceAccountName: rondo-applier
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
      - labelSelector:
          matchLabels:
            app.kubernetes.io/component: applier
            app.kubernetes.io/instance: rondo
            app.kubernetes.io/name: rondo
        maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
      volumes:
      - emptyDir: {}
        name: tmp
      - name: nats
        secret:
          optional: true
          secretName: rondo-nats-applier
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  labels:
    app.kubernetes.io/component: applier
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-applier
  namespace: rondo-system
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/component: applier
      app.kubernetes.io/instance: rondo
      app.kubernetes.io/name: rondo
  unhealthyPodEvictionPolicy: AlwaysAllow
