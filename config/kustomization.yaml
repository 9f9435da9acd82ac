# A base for your own overlay; docs/install.md has an example.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - crds.yaml # rondo manifests --crds-only
  - rondo.yaml # rondo manifests --no-crds
configurations:
  - kustomize-fields.yaml
