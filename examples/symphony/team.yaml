apiVersion: v1
kind: ConfigMap
metadata: {name: payments}
data: {name: payments, contact: payments@example.com}
---
apiVersion: eno.azure.io/v1
kind: Symphony
metadata: {name: payments}
spec:
  bindings: [{key: team, resource: {name: payments}}]
  variations:
    - synthesizer: {name: team-space}
    - synthesizer: {name: team-builds}
      synthesisEnv: [{name: ACCOUNT, value: builder}]
      dependsOn: [{synthesizer: team-space}]
