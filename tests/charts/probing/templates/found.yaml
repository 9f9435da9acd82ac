apiVersion: v1
kind: ConfigMap
metadata:
  name: found
data:
  namespace: {{ lookup "v1" "Namespace" "" "kube-system" | dig "status" "phase" "unseen" }}
  nodes: {{ hasKey (lookup "v1" "Node" "" "") "items" | quote }}
  crd: {{ lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" "compositions.eno.azure.io" | dig "spec" "scope" "unseen" }}
  class: {{ lookup "scheduling.k8s.io/v1" "PriorityClass" "" "system-node-critical" | dig "value" "unseen" | quote }}
