# Rondo's image. None is published, so name the one that you have built.
image: rondo:0.2.0

# Begins every subject on NATS, and the name of every object. Each shard needs its own.
subjectPrefix: rondo

# Whether this release installs and upgrades the CRDs. Only one release in a cluster may. None ever deletes them.
crds: true

nats:
  # Your own servers, in place of the bundled one. Put each stage's credentials in the Secret PREFIX-nats-STAGE.
  url: ""
  # Encrypts connections to the bundled server with the Secret PREFIX-nats-tls, which is made if it is missing.
  tls: false
  # The image of the bundled server. Name your mirror's copy if the nodes cannot reach Docker Hub.
  image: docker.io/library/nats:2.15.3

# Leaves the pods' user and group for the cluster to assign. On OpenShift, Helm does that by itself.
assignedUser: false

# Once you have given one of these, an upgrade without it is refused, so that it cannot widen the rights by accident.
rights: {}
  # The resources that Synthesizers may read and write, such as configmaps or deployments.apps. By default any.
  # inputs: ["*"]
  # outputs: ["*"]
  # The names of the ServiceAccounts that Compositions may act as. By default any.
  # serviceAccounts: ["*"]
  # The groups in which Synthesizers may define kinds. By default any if `outputs` is *, and otherwise none.
  # apiGroups: [platform.example.com]

# Variables of all stages, such as RONDO_PRUNE_LIMIT: 25%. A change restarts the stages.
settings: {}

# More fields for every pod's spec, such as imagePullSecrets, nodeSelector or tolerations.
podSpec: {}

# More volumes for the four stages, such as a remote kubeconfig or Helm's credentials.
volumes: []
volumeMounts: []

# Each stage takes `resources` and `replicas`. Without `replicas`, an upgrade leaves its count alone.
stages:
  watcher: {replicas: 2, resources: {requests: {cpu: 50m, memory: 128Mi}}}
  synthesizer: {resources: {requests: {cpu: 50m, memory: 64Mi}}}
  slicer: {resources: {requests: {cpu: 50m, memory: 64Mi}}}
  applier: {resources: {requests: {cpu: 50m, memory: 64Mi}}}
