apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gauges.gauges.example.com
spec:
  group: gauges.example.com
  scope: Namespaced
  names: {kind: Gauge, plural: gauges}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}
