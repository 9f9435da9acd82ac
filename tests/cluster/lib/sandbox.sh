# shellcheck shell=bash
# Installs the programs, and moves the calling script into namespaces of its own, so that the host stays as it was.

root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../../..")
tools=${RONDO_CACHE_DIR:-${XDG_CACHE_HOME:-$HOME/.cache}/rondo}/cluster-tests-1
PATH=$tools/debian/usr/sbin:$tools/debian/usr/bin:$tools/conda/bin:$PATH:/usr/sbin:/sbin
node_ip=10.200.0.1

fail() {
  echo "FAILED: $*" >&2
  if [[ -n ${RONDO_SANDBOX:-} ]]; then
    kubectl get pods,compositions --all-namespaces --request-timeout 5s >&2 || true
    kubectl --namespace rondo-system logs --selector app.kubernetes.io/name=rondo --tail 4 --request-timeout 5s >&2 || true
  fi
  exit 1
}

step() { printf '[%3d s] %s\n' "$SECONDS" "$*"; }

# await WHAT COMMAND...: until the command succeeds.
await() {
  local what=$1 deadline=$((SECONDS + 180))
  shift
  until "$@" >"$work/last" 2>&1; do
    ((SECONDS < deadline)) || fail "gave up waiting for $what: $(tail -n 5 "$work/last")"
    sleep 0.2
  done
}

# expect TEXT PATTERN
expect() { [[ $1 =~ $2 ]] || fail "expected /$2/ in: $1"; }

# serve NAME COMMAND...: in the background, until the sandbox ends.
serve() {
  local name=$1
  shift
  "$@" >"$work/$name.log" 2>&1 &
}

# The packages are unpacked, not installed, so that no service is set up on the host.
install_tools() {
  [[ ! -e $tools/complete ]] || return 0
  step "installing the servers in $tools"
  rm -rf "$tools"
  mkdir -p "$tools/packages"
  apt-get update -qq
  (cd "$tools/packages" && apt-get download -qq busybox-static containerd containernetworking-plugins docker.io \
    docker-registry nats-server runc)
  for package in "$tools"/packages/*.deb; do dpkg -x "$package" "$tools/debian"; done
  micromamba create --quiet --yes --prefix "$tools/conda" --channel conda-forge coredns docker-compose etcd \
    kubernetes-client kubernetes-helm kubernetes-server=1.34.3 kustomize >/dev/null
  rm -r "$tools/packages"
  touch "$tools/complete"
}

# Returns only in the sandbox, with $work set to a scratch folder. The script's exit ends all that it started.
enter_sandbox() {
  if [[ -z ${RONDO_SANDBOX:-} ]]; then
    ((EUID == 0)) || fail "this needs root, to run containers"
    for tool in ip iptables jq micromamba openssl unshare; do
      command -v "$tool" >/dev/null || fail "this needs $tool; .ci/run shows what to install"
    done
    install_tools
    work=$(mktemp -d)
    trap leave_sandbox EXIT
    step "building the image's files"
    PROFILE=${PROFILE:-dev} HELM=$tools/conda/bin/helm "$root/config/image/build-tree" "$work/images/tree/tree"
    RONDO_SANDBOX=$work unshare --net --mount --pid --uts --ipc --fork --kill-child --mount-proc "$0"
    exit
  fi
  work=$RONDO_SANDBOX
  PATH=$work/images/tree/tree/usr/local/bin:$PATH
  unset KUBECONFIG DOCKER_HOST DOCKER_CONTEXT "${!NATS_@}" {http,https,all}_proxy {HTTP,HTTPS,ALL}_PROXY
  export HOME=$work
  hostname node

  ip link set lo up
  ip link add node type bridge
  ip address add "$node_ip/32" dev node
  ip link set node up
  ip route add default dev node
  echo 1 >/proc/sys/net/ipv4/ip_forward

  for folder in /run /var/lib /var/log; do mount -t tmpfs tmpfs "$folder"; done
  mount --make-rshared /
  # These settings are the whole machine's, so the servers are shown files in their place.
  for setting in kernel/panic=10 kernel/panic_on_oops=1 vm/overcommit_memory=1 vm/panic_on_oom=0 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    local file=$work/${setting//[\/=]/-}
    echo "${setting#*=}" >"$file"
    [[ ! -e /proc/sys/${setting%=*} ]] || mount --bind "$file" "/proc/sys/${setting%=*}"
  done
}

leave_sandbox() {
  local status=$?
  if ((status)); then tail -n 4 "$work"/*.log 2>/dev/null | cut -c 1-300 >&2; fi
  # The control groups of the containers that ended with the sandbox.
  for folder in "$work"/{containerd/io.containerd.grpc.v1.cri/{containers,sandboxes},docker/containers}/*; do
    rmdir /sys/fs/cgroup/{,*/}{k8s.io,docker}/"${folder##*/}" 2>/dev/null || true
  done
  rm -rf "$work"
  exit "$status"
}
