# shellcheck shell=bash
# What the scripts say to Kubernetes. A Composition is written NAME or NAMESPACE/NAME.

# on COMPOSITION ARGUMENT...: kubectl, with the name last.
on() {
  local key=$1
  shift
  [[ $key == */* ]] || key=default/$key
  kubectl --namespace "${key%/*}" "$@" "${key#*/}"
}

submit() { kubectl apply --server-side --force-conflicts --filename - >/dev/null; }

# synthesizer NAME SPEC, in jq's notation.
synthesizer() {
  jq -n --arg name "$1" "{apiVersion: \"eno.azure.io/v1\", kind: \"Synthesizer\", metadata: {\$name}, spec: ($2)}" | submit
}

# composition COMPOSITION SYNTHESIZER [SCRIPT]
composition() {
  jq -n --arg key "$1" --arg name "$2" --arg script "${3:-}" '($key | split("/")) as $parts | {
    apiVersion: "eno.azure.io/v1", kind: "Composition",
    metadata: {name: $parts[-1], namespace: ($parts[-2] // "default")},
    spec: {synthesizer: {$name}, synthesisEnv: [{name: "SCRIPT", value: $script} | select(.value != "")]}}' | submit
}

# holds COMPOSITION FILTER
holds() { on "$1" get --output json composition | jq --exit-status "($2) or error(.status.simplified | tostring)"; }

ready() {
  await "$1 to be ready" holds "$1" \
    '.status.currentSynthesis.observedCompositionGeneration == .metadata.generation and .status.simplified.status == "Ready"'
}

# fails COMPOSITION PATTERN: waits for the error, shows it, and deletes the Composition.
fails() {
  await "$1 to fail with /$2/" holds "$1" ".status.simplified.error // \"\" | test(\"$2\")"
  echo "        $(on "$1" get --output 'jsonpath={.status.simplified.error}' composition)"
  on "$1" delete composition >/dev/null
}

# output COMPOSITION KEY: what tests/cluster/synthesize made.
output() { on "$1" get --output "jsonpath={.data.$2}" configmap; }

outputs() { [[ $(output "$1" "$2") == "$3" ]]; }

# pods_of SYNTHESIZER [ARGUMENT...]
pods_of() { kubectl --namespace rondo-functions get pods --selector "eno.azure.io/synthesizer-name=$1" "${@:2}"; }

no_pods_of() { [[ -z $(pods_of "$1" --output name) ]]; }

# greets NAME SPEC: a Synthesizer like that reads an input, and follows it.
greets() {
  kubectl create configmap "$1-input" --from-literal greeting=hello >/dev/null
  synthesizer "$1" "$2 + {refs: [{key: \"input\", resource: {version: \"v1\", kind: \"ConfigMap\", name: \"$1-input\"}}]}"
  composition "$1" "$1"
  ready "$1"
  expect "$(output "$1" greeting)" '^hello$'
  kubectl patch configmap "$1-input" --patch '{"data": {"greeting": "again"}}' >/dev/null
  await "the new greeting" outputs "$1" greeting again
}
