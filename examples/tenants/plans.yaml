apiVersion: v1
kind: ConfigMap
metadata: {name: small}
data: {pods: "10", memory: 8Gi}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: large}
data: {pods: "100", memory: 64Gi, network: isolated}
