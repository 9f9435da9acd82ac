apiVersion: eno.azure.io/v1
kind: Composition
metadata: {name: bakery}
spec:
  synthesizer: {name: tenant-namespace}
  bindings: [{key: plan, resource: {name: small}}]
---
apiVersion: eno.azure.io/v1
kind: Composition
metadata: {name: bank}
spec:
  synthesizer: {name: tenant-namespace}
  bindings: [{key: plan, resource: {name: large}}]
  synthesisEnv: [{name: GROUP, value: bank-engineers}]
