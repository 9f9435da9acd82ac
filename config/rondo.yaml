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
  - synthesizers.eno.azure.io
  - resourceslices.eno.azure.io
  - symphonies.eno.azure.io
  - synthesizerrevisions.rondo.dev
  - inputsnapshots.rondo.dev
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
  annotations:
    rondo.dev/rights: ""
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
  - eno.azure.io
  resources:
  - synthesizers
  verbs:
  - escalate
- apiGroups:
  - ""
  resources:
  - pods
  verbs:
  - list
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
  - synthesizers.eno.azure.io
  - resourceslices.eno.azure.io
  - symphonies.eno.azure.io
  - synthesizerrevisions.rondo.dev
  - inputsnapshots.rondo.dev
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
  - synthesizers.eno.azure.io
  - resourceslices.eno.azure.io
  - symphonies.eno.azure.io
  - synthesizerrevisions.rondo.dev
  - inputsnapshots.rondo.dev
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
- apiGroups:
  - rondo.dev
  resources:
  - inputsnapshots
  verbs:
  - get
  - list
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
  annotations:
    rondo.dev/rights: ""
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
  - synthesizers.eno.azure.io
  - resourceslices.eno.azure.io
  - symphonies.eno.azure.io
  - synthesizerrevisions.rondo.dev
  - inputsnapshots.rondo.dev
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
  - escalate
- apiGroups:
  - rondo.dev
  resources:
  - synthesizerrevisions
  - inputsnapshots
  verbs:
  - get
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
  annotations:
    rondo.dev/rights: ""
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
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-use-synthesizers
rules:
- apiGroups:
  - eno.azure.io
  resources:
  - synthesizers
  verbs:
  - use
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-use-kubeconfigs
rules:
- apiGroups:
  - rondo.dev
  resources:
  - kubeconfigs
  verbs:
  - use
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-compositions
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: "!authorizer.group('eno.azure.io').resource('synthesizers').check('escalate').allowed()"
    name: may-not-escalate
  matchConstraints:
    resourceRules:
    - apiGroups:
      - eno.azure.io
      apiVersions:
      - "*"
      operations:
      - CREATE
      - UPDATE
      resources:
      - compositions
  validations:
  - expression: "variables.now.?instance == variables.before.?instance && object.metadata.?annotations[?'rondo.dev/instance-of'] == (oldObject == null ? optional.none() : oldObject.metadata.?annotations[?'rondo.dev/instance-of'])"
    messageExpression: "'only Rondo sets spec.instance; write the instance itself. A restore needs the verb escalate on synthesizers'"
    reason: Forbidden
  - expression: "!has(variables.before.instance) || variables.sameUse && variables.now.?synthesisEnv == variables.before.?synthesisEnv && variables.now.?dependsOn == variables.before.?dependsOn"
    messageExpression: "'this Composition belongs to an instance, and its spec comes from the API; you may only suspend or pin it'"
    reason: Forbidden
  - expression: variables.kubeconfig == '' || variables.now.?target == variables.before.?target || authorizer.group('rondo.dev').resource('kubeconfigs').namespace(request.namespace).name(variables.kubeconfig).check('use').allowed()
    messageExpression: "'you may not use the kubeconfig ' + variables.kubeconfig + ': that takes the verb use on kubeconfigs.rondo.dev, which the ClusterRole rondo-use-kubeconfigs grants'"
    reason: Forbidden
  - expression: variables.cluster in ['', request.namespace] || variables.now.?target == variables.before.?target || authorizer.group('work.open-cluster-management.io').resource('manifestworks').namespace(variables.cluster).check('create').allowed()
    messageExpression: "'you may not deliver to the managed cluster ' + variables.cluster + ': that takes the right to create ManifestWorks in its namespace'"
    reason: Forbidden
  - expression: size(variables.synthesizers) <= 0 || size(variables.synthesizers) > 10 || authorizer.group('eno.azure.io').resource('synthesizers').namespace(request.namespace).name(variables.synthesizers[0]).check('use').allowed()
    messageExpression: "'you may not use ' + (variables.synthesizers[0] == '' ? 'every Synthesizer' : variables.synthesizers[0]) + ': that takes the verb use on synthesizers.eno.azure.io, which the ClusterRole rondo-use-synthesizers grants'"
    reason: Forbidden
  - expression: "[variables.now].all(part, part.?synthesisEnv.orValue([]).all(one, !one.name.matches('^(PATH|HOME|TMPDIR|XDG_.*|LD_.*|DYLD_.*|GCONV_PATH|GLIBC_TUNABLES|LOCPATH|NLSPATH|OPENSSL_CONF|OPENSSL_ENGINES|OPENSSL_MODULES|ENV|BASH_ENV|BASHOPTS|SHELLOPTS|CDPATH|IFS|PS4|SHELL|ZDOTDIR|FPATH|BROWSER|EDITOR|VISUAL|PAGER|NODE_OPTIONS|NODE_PATH|NODE_COMPILE_CACHE|NPM_CONFIG_.*|npm_config_.*|YARN_.*|BUN_.*|DENO_.*|PYTHONPATH|PYTHONHOME|PYTHONSTARTUP|PYTHONINSPECT|PYTHONWARNINGS|PYTHONBREAKPOINT|PYTHONUSERBASE|PYTHONPLATLIBDIR|PYTHONPYCACHEPREFIX|PYTHONEXECUTABLE|PYTHON_PRESITE|VIRTUAL_ENV|PIP_.*|UV_.*|PERL5.*|PERLLIB|RUBYOPT|RUBYLIB|GEM_HOME|GEM_PATH|BUNDLE_GEMFILE|LUA_.*|PHPRC|PHP_INI_SCAN_DIR|AWKPATH|AWKLIBPATH|JAVA_TOOL_OPTIONS|JDK_JAVA_OPTIONS|_JAVA_OPTIONS|JAVA_OPTS|JAVA_HOME|CLASSPATH|DOTNET_STARTUP_HOOKS|CORECLR_.*|GOFLAGS|GOROOT|GOENV|GOTOOLCHAIN|RUSTC.*|RUSTFLAGS|CARGO_.*|KUBECONFIG|HELM_PLUGINS|KUSTOMIZE_PLUGIN_HOME|GIT_CONFIG.*|GIT_SSH|GIT_SSH_COMMAND|GIT_EXEC_PATH|GIT_ASKPASS|GIT_PROXY_COMMAND|GIT_TEMPLATE_DIR|SSH_ASKPASS)$') || [variables.before].exists(old, old.?synthesizer.?name == part.?synthesizer.?name && one in old.?synthesisEnv.orValue([]))))"
    messageExpression: "'you may not set a variable such as LD_PRELOAD, PATH or NODE_OPTIONS, which changes what a program executes'"
    reason: Forbidden
  - expression: size(variables.bindings) <= 0 || size(variables.bindings) > 10 || authorizer.group('').resource('secrets').namespace(variables.bindings[0].split('/', 2)[0]).name(variables.bindings[0].split('/', 2)[1]).check('get').allowed()
    messageExpression: "'you may not bind ' + variables.bindings[0] + ': that takes the right to get a Secret of that namespace and name'"
    reason: Forbidden
  - expression: size(variables.bindings) <= 1 || size(variables.bindings) > 10 || authorizer.group('').resource('secrets').namespace(variables.bindings[1].split('/', 2)[0]).name(variables.bindings[1].split('/', 2)[1]).check('get').allowed()
    messageExpression: "'you may not bind ' + variables.bindings[1] + ': that takes the right to get a Secret of that namespace and name'"
    reason: Forbidden
  - expression: size(variables.bindings) <= 2 || size(variables.bindings) > 10 || authorizer.group('').resource('secrets').namespace(variables.bindings[2].split('/', 2)[0]).name(variables.bindings[2].split('/', 2)[1]).check('get').allowed()
    messageExpression: "'you may not bind ' + variables.bindings[2] + ': that takes the right to get a Secret of that namespace and name'"
    reason: Forbidden
  - expression: size(variables.bindings) <= 3 || size(variables.bindings) > 10 || authorizer.group('').resource('secrets').namespace(variables.bindings[3].split('/', 2)[0]).name(variables.bindings[3].split('/', 2)[1]).check('get').allowed()
    messageExpression: "'you may not bind ' + variables.bindings[3] + ': that takes the right to get a Secret of that namespace and name'"
    reason: Forbidden
  - expression: size(variables.bindings) <= 4 || size(variables.bindings) > 10 || authorizer.group('').resource('secrets').namespace(variables.bindings[4].split('/', 2)[0]).name(variables.bindings[4].split('/', 2)[1]).check('get').allowed()
    messageExpression: "'you may not bind ' + variables.bindings[4] + ': that takes the right to get a Secret of that namespace and name'"
    reason: Forbidden
  - expression: size(variables.bindings) <= 5 || size(variables.bindings) > 10 || authorizer.group('').resource('secrets').namespace(variables.bindings[5].split('/', 2)[0]).name(variables.bindings[5].split('/', 2)[1]).check('get').allowed()
    messageExpression: "'you may not bind ' + variables.bindings[5] + ': that takes the right to get a Secret of that namespace and name'"
    reason: Forbidden
  - expression: size(variables.bindings) <= 6 || size(variables.bindings) > 10 || authorizer.group('').resource('secrets').namespace(variables.bindings[6].split('/', 2)[0]).name(variables.bindings[6].split('/', 2)[1]).check('get').allowed()
    messageExpression: "'you may not bind ' + variables.bindings[6] + ': that takes the right to get a Secret of that namespace and name'"
    reason: Forbidden
  - expression: size(variables.bindings) <= 7 || size(variables.bindings) > 10 || authorizer.group('').resource('secrets').namespace(variables.bindings[7].split('/', 2)[0]).name(variables.bindings[7].split('/', 2)[1]).check('get').allowed()
    messageExpression: "'you may not bind ' + variables.bindings[7] + ': that takes the right to get a Secret of that namespace and name'"
    reason: Forbidden
  - expression: size(variables.bindings) <= 8 || size(variables.bindings) > 10 || authorizer.group('').resource('secrets').namespace(variables.bindings[8].split('/', 2)[0]).name(variables.bindings[8].split('/', 2)[1]).check('get').allowed()
    messageExpression: "'you may not bind ' + variables.bindings[8] + ': that takes the right to get a Secret of that namespace and name'"
    reason: Forbidden
  - expression: size(variables.bindings) <= 9 || size(variables.bindings) > 10 || authorizer.group('').resource('secrets').namespace(variables.bindings[9].split('/', 2)[0]).name(variables.bindings[9].split('/', 2)[1]).check('get').allowed()
    messageExpression: "'you may not bind ' + variables.bindings[9] + ': that takes the right to get a Secret of that namespace and name'"
    reason: Forbidden
  - expression: size(variables.bindings) <= 10 || authorizer.group('').resource('secrets').check('get').allowed()
    messageExpression: "'more than 10 bindings need a right of yours, so you need that right on all objects'"
    reason: Forbidden
  - expression: size(variables.dependencies) <= 0 || size(variables.dependencies) > 10 || authorizer.group('eno.azure.io').resource('compositions').namespace(variables.dependencies[0].split('/', 2)[0]).name(variables.dependencies[0].split('/', 2)[1]).check('patch').allowed()
    messageExpression: "'you may not depend on ' + variables.dependencies[0] + ': that holds up its deletion, and takes the right to patch it'"
    reason: Forbidden
  - expression: size(variables.dependencies) <= 1 || size(variables.dependencies) > 10 || authorizer.group('eno.azure.io').resource('compositions').namespace(variables.dependencies[1].split('/', 2)[0]).name(variables.dependencies[1].split('/', 2)[1]).check('patch').allowed()
    messageExpression: "'you may not depend on ' + variables.dependencies[1] + ': that holds up its deletion, and takes the right to patch it'"
    reason: Forbidden
  - expression: size(variables.dependencies) <= 2 || size(variables.dependencies) > 10 || authorizer.group('eno.azure.io').resource('compositions').namespace(variables.dependencies[2].split('/', 2)[0]).name(variables.dependencies[2].split('/', 2)[1]).check('patch').allowed()
    messageExpression: "'you may not depend on ' + variables.dependencies[2] + ': that holds up its deletion, and takes the right to patch it'"
    reason: Forbidden
  - expression: size(variables.dependencies) <= 3 || size(variables.dependencies) > 10 || authorizer.group('eno.azure.io').resource('compositions').namespace(variables.dependencies[3].split('/', 2)[0]).name(variables.dependencies[3].split('/', 2)[1]).check('patch').allowed()
    messageExpression: "'you may not depend on ' + variables.dependencies[3] + ': that holds up its deletion, and takes the right to patch it'"
    reason: Forbidden
  - expression: size(variables.dependencies) <= 4 || size(variables.dependencies) > 10 || authorizer.group('eno.azure.io').resource('compositions').namespace(variables.dependencies[4].split('/', 2)[0]).name(variables.dependencies[4].split('/', 2)[1]).check('patch').allowed()
    messageExpression: "'you may not depend on ' + variables.dependencies[4] + ': that holds up its deletion, and takes the right to patch it'"
    reason: Forbidden
  - expression: size(variables.dependencies) <= 5 || size(variables.dependencies) > 10 || authorizer.group('eno.azure.io').resource('compositions').namespace(variables.dependencies[5].split('/', 2)[0]).name(variables.dependencies[5].split('/', 2)[1]).check('patch').allowed()
    messageExpression: "'you may not depend on ' + variables.dependencies[5] + ': that holds up its deletion, and takes the right to patch it'"
    reason: Forbidden
  - expression: size(variables.dependencies) <= 6 || size(variables.dependencies) > 10 || authorizer.group('eno.azure.io').resource('compositions').namespace(variables.dependencies[6].split('/', 2)[0]).name(variables.dependencies[6].split('/', 2)[1]).check('patch').allowed()
    messageExpression: "'you may not depend on ' + variables.dependencies[6] + ': that holds up its deletion, and takes the right to patch it'"
    reason: Forbidden
  - expression: size(variables.dependencies) <= 7 || size(variables.dependencies) > 10 || authorizer.group('eno.azure.io').resource('compositions').namespace(variables.dependencies[7].split('/', 2)[0]).name(variables.dependencies[7].split('/', 2)[1]).check('patch').allowed()
    messageExpression: "'you may not depend on ' + variables.dependencies[7] + ': that holds up its deletion, and takes the right to patch it'"
    reason: Forbidden
  - expression: size(variables.dependencies) <= 8 || size(variables.dependencies) > 10 || authorizer.group('eno.azure.io').resource('compositions').namespace(variables.dependencies[8].split('/', 2)[0]).name(variables.dependencies[8].split('/', 2)[1]).check('patch').allowed()
    messageExpression: "'you may not depend on ' + variables.dependencies[8] + ': that holds up its deletion, and takes the right to patch it'"
    reason: Forbidden
  - expression: size(variables.dependencies) <= 9 || size(variables.dependencies) > 10 || authorizer.group('eno.azure.io').resource('compositions').namespace(variables.dependencies[9].split('/', 2)[0]).name(variables.dependencies[9].split('/', 2)[1]).check('patch').allowed()
    messageExpression: "'you may not depend on ' + variables.dependencies[9] + ': that holds up its deletion, and takes the right to patch it'"
    reason: Forbidden
  - expression: size(variables.dependencies) <= 10 || authorizer.group('eno.azure.io').resource('compositions').check('patch').allowed()
    messageExpression: "'more than 10 dependencies need a right of yours, so you need that right on all objects'"
    reason: Forbidden
  variables:
  - expression: dyn(object.?spec.orValue({}))
    name: now
  - expression: "dyn(oldObject == null ? {} : oldObject.?spec.orValue({}))"
    name: before
  - expression: "oldObject != null && variables.now.?synthesizer.?name == variables.before.?synthesizer.?name && variables.now.?synthesizer.?labelSelector == variables.before.?synthesizer.?labelSelector && variables.now.?bindings == variables.before.?bindings && variables.now.?serviceAccountName == variables.before.?serviceAccountName && object.metadata.?annotations[?'rondo.dev/reach'] == (oldObject == null ? optional.none() : oldObject.metadata.?annotations[?'rondo.dev/reach'])"
    name: sameUse
  - expression: "variables.sameUse ? [] : [variables.now.?synthesizer.?name.orValue('')]"
    name: synthesizers
  - expression: "variables.sameUse ? [] : variables.now.?bindings.orValue([]).filter(one, !(one.resource.?namespace.orValue('') in ['', request.namespace])).map(one, one.resource.namespace + '/' + one.resource.name)"
    name: bindings
  - expression: variables.now.?dependsOn.orValue([]).filter(one, !(one.?namespace.orValue('') in ['', request.namespace]) && !(one in variables.before.?dependsOn.orValue([]))).map(one, one.namespace + '/' + one.?name.orValue(''))
    name: dependencies
  - expression: variables.now.?target.?kubeconfigSecret.?name.orValue('')
    name: kubeconfig
  - expression: variables.now.?target.?manifestWork.?cluster.orValue('')
    name: cluster
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-compositions
spec:
  policyName: rondo-compositions
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-symphonies
spec:
  failurePolicy: Fail
  matchConditions:
  - expression: "!authorizer.group('eno.azure.io').resource('synthesizers').check('escalate').allowed()"
    name: may-not-escalate
  matchConstraints:
    resourceRules:
    - apiGroups:
      - eno.azure.io
      apiVersions:
      - "*"
      operations:
      - CREATE
      - UPDATE
      resources:
      - symphonies
  validations:
  - expression: size(variables.synthesizers) <= 0 || size(variables.synthesizers) > 10 || authorizer.group('eno.azure.io').resource('synthesizers').namespace(request.namespace).name(variables.synthesizers[0]).check('use').allowed()
    messageExpression: "'you may not use ' + (variables.synthesizers[0] == '' ? 'every Synthesizer' : variables.synthesizers[0]) + ': that takes the verb use on synthesizers.eno.azure.io, which the ClusterRole rondo-use-synthesizers grants'"
    reason: Forbidden
  - expression: size(variables.synthesizers) <= 1 || size(variables.synthesizers) > 10 || authorizer.group('eno.azure.io').resource('synthesizers').namespace(request.namespace).name(variables.synthesizers[1]).check('use').allowed()
    messageExpression: "'you may not use ' + (variables.synthesizers[1] == '' ? 'every Synthesizer' : variables.synthesizers[1]) + ': that takes the verb use on synthesizers.eno.azure.io, which the ClusterRole rondo-use-synthesizers grants'"
    reason: Forbidden
  - expression: size(variables.synthesizers) <= 2 || size(variables.synthesizers) > 10 || authorizer.group('eno.azure.io').resource('synthesizers').namespace(request.namespace).name(variables.synthesizers[2]).check('use').allowed()
    messageExpression: "'you may not use ' + (variables.synthesizers[2] == '' ? 'every Synthesizer' : variables.synthesizers[2]) + ': that takes the verb use on synthesizers.eno.azure.io, which the ClusterRole rondo-use-synthesizers grants'"
    reason: Forbidden
  - expression: size(variables.synthesizers) <= 3 || size(variables.synthesizers) > 10 || authorizer.group('eno.azure.io').resource('synthesizers').namespace(request.namespace).name(variables.synthesizers[3]).check('use').allowed()
    messageExpression: "'you may not use ' + (variables.synthesizers[3] == '' ? 'every Synthesizer' : variables.synthesizers[3]) + ': that takes the verb use on synthesizers.eno.azure.io, which the ClusterRole rondo-use-synthesizers grants'"
    reason: Forbidden
  - expression: size(variables.synthesizers) <= 4 || size(variables.synthesizers) > 10 || authorizer.group('eno.azure.io').resource('synthesizers').namespace(request.namespace).name(variables.synthesizers[4]).check('use').allowed()
    messageExpression: "'you may not use ' + (variables.synthesizers[4] == '' ? 'every Synthesizer' : variables.synthesizers[4]) + ': that takes the verb use on synthesizers.eno.azure.io, which the ClusterRole rondo-use-synthesizers grants'"
    reason: Forbidden
  - expression: size(variables.synthesizers) <= 5 || size(variables.synthesizers) > 10 || authorizer.group('eno.azure.io').resource('synthesizers').namespace(request.namespace).name(variables.synthesizers[5]).check('use').allowed()
    messageExpression: "'you may not use ' + (variables.synthesizers[5] == '' ? 'every Synthesizer' : variables.synthesizers[5]) + ': that takes the verb use on synthesizers.eno.azure.io, which the ClusterRole rondo-use-synthesizers grants'"
    reason: Forbidden
  - expression: size(variables.synthesizers) <= 6 || size(variables.synthesizers) > 10 || authorizer.group('eno.azure.io').resource('synthesizers').namespace(request.namespace).name(variables.synthesizers[6]).check('use').allowed()
    messageExpression: "'you may not use ' + (variables.synthesizers[6] == '' ? 'every Synthesizer' : variables.synthesizers[6]) + ': that takes the verb use on synthesizers.eno.azure.io, which the ClusterRole rondo-use-synthesizers grants'"
    reason: Forbidden
  - expression: size(variables.synthesizers) <= 7 || size(variables.synthesizers) > 10 || authorizer.group('eno.azure.io').resource('synthesizers').namespace(request.namespace).name(variables.synthesizers[7]).check('use').allowed()
    messageExpression: "'you may not use ' + (variables.synthesizers[7] == '' ? 'every Synthesizer' : variables.synthesizers[7]) + ': that takes the verb use on synthesizers.eno.azure.io, which the ClusterRole rondo-use-synthesizers grants'"
    reason: Forbidden
  - expression: size(variables.synthesizers) <= 8 || size(variables.synthesizers) > 10 || authorizer.group('eno.azure.io').resource('synthesizers').namespace(request.namespace).name(variables.synthesizers[8]).check('use').allowed()
    messageExpression: "'you may not use ' + (variables.synthesizers[8] == '' ? 'every Synthesizer' : variables.synthesizers[8]) + ': that takes the verb use on synthesizers.eno.azure.io, which the ClusterRole rondo-use-synthesizers grants'"
    reason: Forbidden
  - expression: size(variables.synthesizers) <= 9 || size(variables.synthesizers) > 10 || authorizer.group('eno.azure.io').resource('synthesizers').namespace(request.namespace).name(variables.synthesizers[9]).check('use').allowed()
    messageExpression: "'you may not use ' + (variables.synthesizers[9] == '' ? 'every Synthesizer' : variables.synthesizers[9]) + ': that takes the verb use on synthesizers.eno.azure.io, which the ClusterRole rondo-use-synthesizers grants'"
    reason: Forbidden
  - expression: size(variables.synthesizers) <= 10 || authorizer.group('eno.azure.io').resource('synthesizers').namespace(request.namespace).name('').check('use').allowed()
    messageExpression: "'more than 10 synthesizers need a right of yours, so you need that right on all objects'"
    reason: Forbidden
  - expression: size(variables.bindings) <= 0 || size(variables.bindings) > 10 || authorizer.group('').resource('secrets').namespace(variables.bindings[0].split('/', 2)[0]).name(variables.bindings[0].split('/', 2)[1]).check('get').allowed()
    messageExpression: "'you may not bind ' + variables.bindings[0] + ': that takes the right to get a Secret of that namespace and name'"
    reason: Forbidden
  - expression: size(variables.bindings) <= 1 || size(variables.bindings) > 10 || authorizer.group('').resource('secrets').namespace(variables.bindings[1].split('/', 2)[0]).name(variables.bindings[1].split('/', 2)[1]).check('get').allowed()
    messageExpression: "'you may not bind ' + variables.bindings[1] + ': that takes the right to get a Secret of that namespace and name'"
    reason: Forbidden
  - expression: size(variables.bindings) <= 2 || size(variables.bindings) > 10 || authorizer.group('').resource('secrets').namespace(variables.bindings[2].split('/', 2)[0]).name(variables.bindings[2].split('/', 2)[1]).check('get').allowed()
    messageExpression: "'you may not bind ' + variables.bindings[2] + ': that takes the right to get a Secret of that namespace and name'"
    reason: Forbidden
  - expression: size(variables.bindings) <= 3 || size(variables.bindings) > 10 || authorizer.group('').resource('secrets').namespace(variables.bindings[3].split('/', 2)[0]).name(variables.bindings[3].split('/', 2)[1]).check('get').allowed()
    messageExpression: "'you may not bind ' + variables.bindings[3] + ': that takes the right to get a Secret of that namespace and name'"
    reason: Forbidden
  - expression: size(variables.bindings) <= 4 || size(variables.bindings) > 10 || authorizer.group('').resource('secrets').namespace(variables.bindings[4].split('/', 2)[0]).name(variables.bindings[4].split('/', 2)[1]).check('get').allowed()
    messageExpression: "'you may not bind ' + variables.bindings[4] + ': that takes the right to get a Secret of that namespace and name'"
    reason: Forbidden
  - expression: size(variables.bindings) <= 5 || size(variables.bindings) > 10 || authorizer.group('').resource('secrets').namespace(variables.bindings[5].split('/', 2)[0]).name(variables.bindings[5].split('/', 2)[1]).check('get').allowed()
    messageExpression: "'you may not bind ' + variables.bindings[5] + ': that takes the right to get a Secret of that namespace and name'"
    reason: Forbidden
  - expression: size(variables.bindings) <= 6 || size(variables.bindings) > 10 || authorizer.group('').resource('secrets').namespace(variables.bindings[6].split('/', 2)[0]).name(variables.bindings[6].split('/', 2)[1]).check('get').allowed()
    messageExpression: "'you may not bind ' + variables.bindings[6] + ': that takes the right to get a Secret of that namespace and name'"
    reason: Forbidden
  - expression: size(variables.bindings) <= 7 || size(variables.bindings) > 10 || authorizer.group('').resource('secrets').namespace(variables.bindings[7].split('/', 2)[0]).name(variables.bindings[7].split('/', 2)[1]).check('get').allowed()
    messageExpression: "'you may not bind ' + variables.bindings[7] + ': that takes the right to get a Secret of that namespace and name'"
    reason: Forbidden
  - expression: size(variables.bindings) <= 8 || size(variables.bindings) > 10 || authorizer.group('').resource('secrets').namespace(variables.bindings[8].split('/', 2)[0]).name(variables.bindings[8].split('/', 2)[1]).check('get').allowed()
    messageExpression: "'you may not bind ' + variables.bindings[8] + ': that takes the right to get a Secret of that namespace and name'"
    reason: Forbidden
  - expression: size(variables.bindings) <= 9 || size(variables.bindings) > 10 || authorizer.group('').resource('secrets').namespace(variables.bindings[9].split('/', 2)[0]).name(variables.bindings[9].split('/', 2)[1]).check('get').allowed()
    messageExpression: "'you may not bind ' + variables.bindings[9] + ': that takes the right to get a Secret of that namespace and name'"
    reason: Forbidden
  - expression: size(variables.bindings) <= 10 || authorizer.group('').resource('secrets').check('get').allowed()
    messageExpression: "'more than 10 bindings need a right of yours, so you need that right on all objects'"
    reason: Forbidden
  - expression: ([variables.now] + variables.now.?variations.orValue([])).all(part, part.?synthesisEnv.orValue([]).all(one, !one.name.matches('^(PATH|HOME|TMPDIR|XDG_.*|LD_.*|DYLD_.*|GCONV_PATH|GLIBC_TUNABLES|LOCPATH|NLSPATH|OPENSSL_CONF|OPENSSL_ENGINES|OPENSSL_MODULES|ENV|BASH_ENV|BASHOPTS|SHELLOPTS|CDPATH|IFS|PS4|SHELL|ZDOTDIR|FPATH|BROWSER|EDITOR|VISUAL|PAGER|NODE_OPTIONS|NODE_PATH|NODE_COMPILE_CACHE|NPM_CONFIG_.*|npm_config_.*|YARN_.*|BUN_.*|DENO_.*|PYTHONPATH|PYTHONHOME|PYTHONSTARTUP|PYTHONINSPECT|PYTHONWARNINGS|PYTHONBREAKPOINT|PYTHONUSERBASE|PYTHONPLATLIBDIR|PYTHONPYCACHEPREFIX|PYTHONEXECUTABLE|PYTHON_PRESITE|VIRTUAL_ENV|PIP_.*|UV_.*|PERL5.*|PERLLIB|RUBYOPT|RUBYLIB|GEM_HOME|GEM_PATH|BUNDLE_GEMFILE|LUA_.*|PHPRC|PHP_INI_SCAN_DIR|AWKPATH|AWKLIBPATH|JAVA_TOOL_OPTIONS|JDK_JAVA_OPTIONS|_JAVA_OPTIONS|JAVA_OPTS|JAVA_HOME|CLASSPATH|DOTNET_STARTUP_HOOKS|CORECLR_.*|GOFLAGS|GOROOT|GOENV|GOTOOLCHAIN|RUSTC.*|RUSTFLAGS|CARGO_.*|KUBECONFIG|HELM_PLUGINS|KUSTOMIZE_PLUGIN_HOME|GIT_CONFIG.*|GIT_SSH|GIT_SSH_COMMAND|GIT_EXEC_PATH|GIT_ASKPASS|GIT_PROXY_COMMAND|GIT_TEMPLATE_DIR|SSH_ASKPASS)$') || ([variables.before] + variables.before.?variations.orValue([])).exists(old, old.?synthesizer.?name == part.?synthesizer.?name && one in old.?synthesisEnv.orValue([]))))
    messageExpression: "'you may not set a variable such as LD_PRELOAD, PATH or NODE_OPTIONS, which changes what a program executes'"
    reason: Forbidden
  variables:
  - expression: dyn(object.?spec.orValue({}))
    name: now
  - expression: "dyn(oldObject == null ? {} : oldObject.?spec.orValue({}))"
    name: before
  - expression: variables.now.?variations.orValue([]).filter(one, variables.now.?bindings != variables.before.?bindings || !variables.before.?variations.orValue([]).exists(old, old.?synthesizer.?name == one.?synthesizer.?name && old.?synthesizer.?labelSelector == one.?synthesizer.?labelSelector && old.?bindings == one.?bindings && old.?annotations[?'rondo.dev/reach'] == one.?annotations[?'rondo.dev/reach']))
    name: changed
  - expression: variables.changed.map(one, one.?synthesizer.?name.orValue(''))
    name: synthesizers
  - expression: "size(variables.changed) == 0 ? [] : ([variables.now] + variables.changed).map(part, part.?bindings.orValue([]).filter(one, !(one.resource.?namespace.orValue('') in ['', request.namespace])).map(one, one.resource.namespace + '/' + one.resource.name).join('%')).join('%').split('%').filter(one, one != '')"
    name: bindings
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-symphonies
spec:
  policyName: rondo-symphonies
  validationActions:
  - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-rights
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
    - apiGroups:
      - rbac.authorization.k8s.io
      apiVersions:
      - "*"
      operations:
      - UPDATE
      resourceNames:
      - rondo-watcher-objects
      - rondo-synthesizer-objects
      - rondo-applier-objects
      resources:
      - clusterroles
  validations:
  - expression: oldObject.metadata.?annotations[?'rondo.dev/rights'].orValue('').split(' ').all(flag, flag == '' || flag.endsWith('=*') || object.metadata.?annotations[?'rondo.dev/rights'].orValue('').contains(flag.split('=')[0] + '='))
    messageExpression: "'Rondo was installed with ' + oldObject.metadata.?annotations[?'rondo.dev/rights'].orValue('') + ', and keeps those rights. Give each of these flags, or of the values under rights in the chart, again; * lifts a limit'"
    reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/component: admission
    app.kubernetes.io/instance: rondo
    app.kubernetes.io/name: rondo
  name: rondo-rights
spec:
  policyName: rondo-rights
  validationActions:
  - Deny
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
              "$JS.API.CONSUMER.DELETE.RONDO_WORK.*"
              "$JS.API.STREAM.MSG.GET.RONDO_WORK"
              "$JS.API.STREAM.MSG.DELETE.RONDO_WORK"
              "$JS.API.STREAM.MSG.GET.RONDO_DEAD"
              "$JS.API.STREAM.MSG.DELETE.RONDO_DEAD"
              "$JS.API.CONSUMER.DELETE.RONDO_REQUESTS.watcher"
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
              "$JS.API.CONSUMER.DELETE.RONDO_PARTS.*"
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
  - appProtocol: tcp
    name: client
    port: 4222
  - appProtocol: http
    name: monitor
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
        rondo.dev/configuration: 0e34556dcdbf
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
        image: docker.io/library/nats:2.15.3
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
