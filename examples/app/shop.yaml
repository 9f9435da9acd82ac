apiVersion: v1
kind: Secret
metadata: {name: shop-db}
stringData: {password: change-me}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: shop-release}
data: {image: "registry.example.com/shop:1.0", passwordSecret: shop-db}
---
apiVersion: eno.azure.io/v1
kind: Composition
metadata: {name: shop}
spec:
  synthesizer: {name: web-app}
  bindings: [{key: release, resource: {name: shop-release}}]
