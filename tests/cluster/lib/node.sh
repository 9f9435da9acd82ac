# shellcheck shell=bash disable=SC2154 # sandbox.sh sets $work, $tools and $node_ip.
# A control plane, and a real node for the cluster of $KUBECONFIG.

start_control_plane() {
  local token
  token=$(openssl rand -hex 16)
  echo "$token,admin,admin,system:masters" >"$work/tokens.csv"
  openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=authority -keyout "$work/ca.key" -out "$work/ca.crt" 2>/dev/null
  openssl req -x509 -newkey rsa:2048 -noenc -subj /CN=kubernetes -keyout "$work/api.key" -out "$work/api.crt" \
    -CA "$work/ca.crt" -CAkey "$work/ca.key" -addext basicConstraints=CA:FALSE \
    -addext "subjectAltName=IP:$node_ip,IP:10.96.0.1,DNS:kubernetes.default.svc" 2>/dev/null
  export KUBECONFIG=$work/kubeconfig
  {
    kubectl config set-cluster test --server "https://$node_ip:6443" --certificate-authority "$work/ca.crt" --embed-certs
    kubectl config set-credentials admin --token "$token"
    kubectl config set-context test --cluster test --user admin
    kubectl config use-context test
  } >/dev/null

  serve etcd etcd --data-dir /var/lib/etcd
  serve kube-apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 --advertise-address "$node_ip" \
    --tls-cert-file "$work/api.crt" --tls-private-key-file "$work/api.key" --token-auth-file "$work/tokens.csv" \
    --authorization-mode RBAC --enable-admission-plugins OwnerReferencesPermissionEnforcement \
    --service-account-issuer https://kubernetes.default.svc --service-account-key-file "$work/api.key" \
    --service-account-signing-key-file "$work/api.key" --service-cluster-ip-range 10.96.0.0/16 \
    --kubelet-preferred-address-types InternalIP
  await "the API server" kubectl get --raw /readyz
  local common=(--kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0)
  serve kube-controller-manager kube-controller-manager "${common[@]}" --root-ca-file "$work/ca.crt"
  serve kube-scheduler kube-scheduler "${common[@]}"
}

# Services and their names, for the pods.
start_services() {
  serve kube-proxy kube-proxy --kubeconfig "$KUBECONFIG" --cluster-cidr 10.244.0.0/24 --oom-score-adj 0 \
    --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 --conntrack-tcp-timeout-close-wait 0
  printf 'cluster.local {\n bind %s\n kubernetes {\n kubeconfig %s\n }\n}\n' "$node_ip" "$KUBECONFIG" >"$work/Corefile"
  serve coredns coredns -conf "$work/Corefile"
}

node_ctr() { ctr --address /run/node/containerd.sock --namespace k8s.io "$@"; }

# start_node IMAGE...: with these images of the Docker engine's.
start_node() {
  mkdir -p "$work/cni"
  jq -n '{cniVersion: "0.4.0", name: "pods", plugins: [{type: "bridge", bridge: "pods", isDefaultGateway: true,
    hairpinMode: true, ipam: {type: "host-local", subnet: "10.244.0.0/24"}}]}' >"$work/cni/pods.conflist"
  cat >"$work/containerd.toml" <<END
version = 2
root = "$work/containerd"
state = "/run/node/state"
grpc.address = "/run/node/containerd.sock"
plugins."io.containerd.internal.v1.opt".path = "$work/opt"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "docker.io/library/pause:1"
restrict_oom_score_adj = true
disable_hugetlb_controller = true
disable_apparmor = true
cni = { bin_dir = "$tools/debian/usr/lib/cni", conf_dir = "$work/cni" }
END
  serve containerd containerd --config "$work/containerd.toml"
  await containerd node_ctr version
  docker save pause:1 "$@" | node_ctr images import - >/dev/null

  cat >"$work/kubelet.yaml" <<END
apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
containerRuntimeEndpoint: unix:///run/node/containerd.sock
authentication: {anonymous: {enabled: true}, webhook: {enabled: false}}
authorization: {mode: AlwaysAllow}
clusterDNS: [$node_ip]
clusterDomain: cluster.local
resolvConf: ""
cgroupDriver: cgroupfs
cgroupsPerQOS: false
enforceNodeAllocatable: []
failSwapOn: false
oomScoreAdj: 0
imageGCHighThresholdPercent: 100
evictionHard: {memory.available: 1Mi}
volumePluginDir: /var/lib/kubelet/plugins/volume
featureGates: {KubeletInUserNamespace: true}
END
  serve kubelet kubelet --config "$work/kubelet.yaml" --kubeconfig "$KUBECONFIG" --node-ip "$node_ip"
  await "the node" kubectl wait --for condition=Ready node/node --timeout 0
}
