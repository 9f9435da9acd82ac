# The synthesizer gives its own image to function pods, so `images:` must reach that mention too.
images:
  - kind: Deployment
    path: spec/template/metadata/annotations/rondo.dev\/executor-image
