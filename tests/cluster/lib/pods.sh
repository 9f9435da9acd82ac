# shellcheck shell=bash disable=SC2016,SC2154 # Scripts are expanded in the pod. sandbox.sh sets $work.
# What the pod runtime promises.

function_image='{image: "function:1"}'

# Prints how long a synthesis takes from dispatch to output, by the events. It reaches NATS as docs/install.md shows.
time_cold_and_warm_runs() (
  serve forward kubectl --namespace rondo-system port-forward service/rondo-nats 4222
  NATS_PASSWORD=$(kubectl --namespace rondo-system get secret rondo-nats-operator \
    --output 'jsonpath={.data.NATS_PASSWORD}' | base64 --decode)
  export NATS_USER=operator NATS_PASSWORD
  kubectl apply --filename examples/hello.yaml >/dev/null
  await "the forwarded port" rondo synthesize hello --wait
  serve events rondo events --output json
  # shellcheck disable=SC2317 # await calls it.
  heard() { rondo synthesize hello --wait && [[ -s $work/events.log ]]; }
  await "an event" heard
  for name in timed-{1..3}; do
    synthesizer "$name" "$function_image"
    composition "$name" "$name"
    ready "$name"
    for _ in {1..5}; do rondo synthesize "$name" --wait >/dev/null; done
  done
  jq --raw-output --slurp '
    def millis: (.time[:19] + "Z" | fromdate) * 1000 + ("0" + (.time[19:] | rtrimstr("Z")) | tonumber) * 1000;
    def spread: sort | map(round) | "median \(.[length / 2 | floor]) ms, from \(first) to \(last)";
    map(select((.data.name | startswith("timed")) and (.type | test("dispatched|synthesized"))))
    | group_by(.data.name) | map(group_by(.data.synthesis) | map(map(millis) | sort) | sort | map(last - first))
    | "        first runs: \(map(first) | spread); warm runs: \(map(.[1:][]) | spread)"' "$work/events.log"
)

pods_are_warm() {
  greets warm "$function_image"
  local pod
  pod=$(pods_of warm --output json | jq --compact-output '.items | map(.metadata | [.name, .creationTimestamp])')
  expect "$pod" "^\[\[\"$(output warm host)\",\"$(on warm get composition \
    --output 'jsonpath={.status.currentSynthesis.podCreation}')\"\]\]$"

  composition surroundings warm 'echo $FROM_IMAGE $IMAGE $(id -u) $(env | grep -c ^NATS) $(ls /run/secrets /var/run/secrets)'
  kubectl patch configmap warm-input --patch '{"data": {"more": "x"}}' >/dev/null
  ready surroundings
  expect "$(output surroundings result)" '^image function:1 65532 0$'

  synthesizer bare '{image: "bare:1", command: ["cat", "/output.json"]}'
  composition bare bare
  ready bare
  kubectl get configmap from-bare >/dev/null

  kubectl delete synthesizer bare >/dev/null
  await "a deleted Synthesizer's pod to go" no_pods_of bare
}

nothing_of_a_run_is_left() {
  synthesizer litter "$function_image"
  composition litter litter 'mkdir -p $TMPDIR/a/b; touch $TMPDIR/a/b/c /dev/shm/d; chmod 0 $TMPDIR/a/b $TMPDIR/a
    setsid sh -c "trap \"\" TERM HUP; sleep 7777" >/dev/null 2>&1 &
    until pidof sleep >/dev/null; do :; done
    for target in /.rondo/launcher /.rondo/new /proc/$PPID/fd/1 /proc/1/fd/1 /bin/new; do
      (echo >>$target) 2>/dev/null && echo wrote $target
    done; echo littered'
  ready litter
  expect "$(output litter result)" '^littered$'
  composition next litter 'echo $(ls -A $TMPDIR) $(ls -A /dev/shm) $(pidof sleep) clean'
  ready next
  expect "$(output next host) $(output next result)" "^$(output litter host) clean$"

  # What cannot be undone costs the pod.
  synthesizer volume '{image: "with-volume:1"}'
  for file in /volume/secret /dev/termination-log; do
    composition spoiler volume "echo secret >$file"
    ready spoiler
    composition heir volume "echo \$(cat $file) clean"
    ready heir
    expect "$(output heir result)" '^clean$'
  done
}

isolation_is_kept() {
  kubectl create namespace other >/dev/null
  for case in shared=1 namespace=2 run=3; do
    local name=${case%=*} hosts=()
    synthesizer "$name" "$function_image + {isolation: \"$name\"}"
    for key in "$name-1" "$name-2" "other/$name"; do
      composition "$key" "$name"
      ready "$key"
      hosts+=("$(output "$key" host)")
    done
    expect "$name=$(printf '%s\n' "${hosts[@]}" | sort -u | wc -l)" "^$case$"
  done
  await "the pods of single runs to go" no_pods_of run

  # Variables could take a pod over, so such runs share none with another namespace.
  for key in varied other/varied; do
    composition "$key" shared 'echo varied'
    ready "$key"
  done
  expect "$(for key in varied other/varied shared-1; do output "$key" host && echo; done | sort -u | wc -l)" '^3$'

  local before
  before=$(output shared-1 host)
  synthesizer shared "$function_image + {podOverrides: {labels: {edited: \"yes\"}}}"
  await "the pod of the old generation to go" kubectl --namespace rondo-functions wait --for delete "pod/$before" --timeout 0
}

failures_are_explained() {
  synthesizer no-image '{image: "localhost:5000/absent:1"}'
  synthesizer no-command "$function_image + {command: [\"absent\"]}"
  synthesizer small "$function_image + {podOverrides: {resources: {limits: {memory: \"32Mi\"}}}}"
  synthesizer huge "$function_image + {podOverrides: {resources: {requests: {cpu: \"999\"}}}}"
  synthesizer plain "$function_image"
  composition no-node huge
  composition no-image no-image
  fails no-image 'cannot pull image .localhost:5000/absent:1'
  composition no-command no-command
  fails no-command 'command .absent., or its interpreter, was not found in the image'
  composition hungry small 'head -c 200m /dev/zero | sort'
  fails hungry 'ran out of memory'
  composition crash plain 'echo the disk is full >&2; exit 3'
  fails crash 'exit status 3: the disk is full'

  composition evicted plain 'sleep 8888'
  await "the function to run" pgrep --full --exact 'sleep 8888'
  for pod in $(pods_of plain --output 'jsonpath={.items[*].metadata.name}'); do
    jq -n --arg name "$pod" '{apiVersion: "policy/v1", kind: "Eviction", metadata: {$name}}' |
      kubectl create --raw "/api/v1/namespaces/rondo-functions/pods/$pod/eviction" --filename - >/dev/null
  done
  fails evicted 'its pod was evicted'
  fails no-node 'did not start within .*it has no node.*Insufficient cpu'
  await "the pods that never started to go" no_pods_of no-image
}

# The settings are those of the overlay in tests/cluster/install.
settings_reach_the_pods() {
  synthesizer private '{image: "localhost:5000/private:1", podOverrides: {
    labels: {tier: "author"}, annotations: {note: "author"}, resources: {limits: {memory: "64Mi"}},
    affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [
      {matchExpressions: [{key: "kubernetes.io/os", operator: "In", values: ["linux"]}]}]}}}}}'
  composition private private
  fails private 'cannot pull image .*(401|authoriz)'
  kubectl --namespace rondo-functions create secret docker-registry registry --docker-server localhost:5000 \
    --docker-username puller --docker-password open-sesame >/dev/null
  composition private private 'ls /var/run/secrets/kubernetes.io/serviceaccount/token'
  ready private
  expect "$(pods_of private --output json | jq --compact-output --arg name "$(output private host)" '
    .items[] | select(.metadata.name == $name) | [.metadata.labels.tier, .metadata.labels.team,
    .metadata.annotations.note, .metadata.annotations.owner, .spec.serviceAccountName, .spec.tolerations[0].key,
    .spec.containers[0].resources.limits.memory, (.spec.affinity.nodeAffinity | .. | .key? // empty)] | join(" ")')" \
    '^"author platform author ops default dedicated 64Mi kubernetes.io/os kubernetes.io/hostname"$'
}

no_pod_outlives_its_worker() {
  synthesizer idle "$function_image"
  synthesizer busy "$function_image"
  composition idle idle
  ready idle
  composition busy busy 'sleep 9999'
  await "the function to run" pgrep --full --exact 'sleep 9999'
  local pods
  mapfile -t pods < <(kubectl --namespace rondo-functions get pods --output name)
  signal synthesizer KILL
  kubectl --namespace rondo-functions wait --for delete "${pods[@]}" --timeout 5m >/dev/null

  composition busy busy
  ready busy
  kubectl --namespace rondo-system scale deployment rondo-synthesizer --replicas 0 >/dev/null
  await "a stopped worker's pods to go" no_pods_of busy
  kubectl --namespace rondo-system scale deployment rondo-synthesizer --replicas 1 >/dev/null
}

# signal ROLE SIGNAL: to the containers of a stage.
signal() {
  for id in $(kubectl --namespace rondo-system get pods --selector "app.kubernetes.io/component=$1" --output json |
    jq --raw-output '.items[].status.containerStatuses[].containerID | ltrimstr("containerd://")'); do
    node_ctr tasks kill --signal "SIG$2" "$id"
  done
}
