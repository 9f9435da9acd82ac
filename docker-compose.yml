# NATS, a Kubernetes control plane with no nodes, and the four stages. See docs/install.md.
#
#   docker compose up --detach --wait
#   . .rondo/env
#
# `docker compose down` keeps the cluster's data, and `--volumes` removes it.
#
#   RONDO_COMPOSE_API_PORT, RONDO_COMPOSE_NATS_PORT  The ports on the host. Default: 6443 and 4222
#   RONDO_COMPOSE_FUNCTIONS                          The folder of programs. Default: ./.rondo/functions
#   RONDO_IMAGE                                      Rondo's image
#   RONDO_IMAGE_RUNTIME                              `pod`, once a node has joined the cluster. Default: local
name: rondo

x-rondo: &rondo
  image: ${RONDO_IMAGE:-rondo:0.2.0}
  pull_policy: never
  read_only: true
  security_opt: [no-new-privileges:true]

# Each service's credentials go to a volume that no other mounts.
x-setup: &setup
  <<: *rondo
  user: "0:0"
  volumes:
    - control-plane:/volumes/control-plane
    - nats:/volumes/nats
    - watcher:/volumes/watcher
    - synthesizer:/volumes/synthesizer
    - slicer:/volumes/slicer
    - applier:/volumes/applier
    - ./.rondo:/volumes/host

x-installed: &installed
  restart: unless-stopped
  depends_on:
    install: { condition: service_completed_successfully }

x-stage: &stage
  <<: [*rondo, *installed]
  cap_drop: [ALL]
  tmpfs: [/tmp]
  stop_grace_period: 30s
  environment: &settings
    KUBECONFIG: /etc/rondo/kubeconfig
    NATS_URL: nats://nats:4222
    RONDO_CONFIG: /etc/rondo/rondo.toml
    RONDO_ROLLOUT_COOLDOWN: "0"

services:
  credentials:
    <<: *setup
    build: .
    network_mode: none
    command: [setup, compose-credentials, /volumes]

  nats:
    image: docker.io/library/nats:2.15.3
    restart: unless-stopped
    command: [--config, /etc/nats/nats.conf]
    volumes: [nats:/etc/nats:ro]
    ports: ["127.0.0.1:${RONDO_COMPOSE_NATS_PORT:-4222}:4222"]
    depends_on:
      credentials: { condition: service_completed_successfully }

  etcd:
    image: registry.k8s.io/etcd:3.6.4-0
    restart: unless-stopped
    entrypoint:
      - etcd
      - --data-dir=/data
      - --listen-client-urls=http://0.0.0.0:2379
      - --advertise-client-urls=http://etcd:2379
    volumes: [etcd:/data]
    # It asks for no credentials, so only the API server can reach it.
    networks: [storage]

  kube-apiserver:
    image: registry.k8s.io/kube-apiserver:v1.34.3
    restart: unless-stopped
    entrypoint:
      - kube-apiserver
      - --etcd-servers=http://etcd:2379
      - --cert-dir=/control-plane
      - --anonymous-auth=false
      - --authorization-mode=RBAC
      - --token-auth-file=/control-plane/tokens.csv
      - --service-account-issuer=https://kubernetes.default.svc
      - --service-account-key-file=/control-plane/service-accounts.pub
      - --service-account-signing-key-file=/control-plane/service-accounts.key
      - --service-cluster-ip-range=10.96.0.0/16
      - --kubelet-preferred-address-types=InternalIP
    volumes: [control-plane:/control-plane]
    networks: [default, storage]
    ports: ["127.0.0.1:${RONDO_COMPOSE_API_PORT:-6443}:6443"]
    depends_on:
      credentials: { condition: service_completed_successfully }
      etcd: { condition: service_started }

  install:
    <<: *setup
    command:
      - setup
      - compose-install
      - /volumes
      - --api-port=${RONDO_COMPOSE_API_PORT:-6443}
      - --nats-port=${RONDO_COMPOSE_NATS_PORT:-4222}
    depends_on: [kube-apiserver, nats]

  kube-controller-manager:
    <<: *installed
    image: registry.k8s.io/kube-controller-manager:v1.34.3
    entrypoint:
      - kube-controller-manager
      - --kubeconfig=/control-plane/kubeconfig
      - --leader-elect=false
      - --secure-port=0
    volumes: [control-plane:/control-plane:ro]

  kube-scheduler:
    <<: *installed
    image: registry.k8s.io/kube-scheduler:v1.34.3
    entrypoint:
      - kube-scheduler
      - --kubeconfig=/control-plane/kubeconfig
      - --leader-elect=false
      - --secure-port=0
    volumes: [control-plane:/control-plane:ro]

  watcher:
    <<: *stage
    command: [run, --roles=watcher]
    volumes: [watcher:/etc/rondo:ro]

  synthesizer:
    <<: *stage
    command: [run, --roles=synthesizer]
    environment:
      <<: *settings
      # Pods need a node. Without one, a Synthesizer's command is a static program in the folder below.
      RONDO_IMAGE_RUNTIME: ${RONDO_IMAGE_RUNTIME:-local}
      RONDO_EXECUTOR_IMAGE: ${RONDO_IMAGE:-rondo:0.2.0}
      RONDO_SYNTHESIZER_POD_NAMESPACE: rondo-functions
      PATH: /usr/local/bin:/functions
    volumes:
      - synthesizer:/etc/rondo:ro
      - ${RONDO_COMPOSE_FUNCTIONS:-./.rondo/functions}:/functions:ro

  slicer:
    <<: *stage
    command: [run, --roles=slicer]
    volumes: [slicer:/etc/rondo:ro]

  applier:
    <<: *stage
    command: [run, --roles=applier]
    volumes: [applier:/etc/rondo:ro]

networks:
  storage: { internal: true }

volumes:
  etcd:
  control-plane:
  nats:
  watcher:
  synthesizer:
  slicer:
  applier:
