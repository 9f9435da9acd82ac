apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: compositions.eno.azure.io
spec:
  group: eno.azure.io
  names:
    kind: Composition
    listKind: CompositionList
    plural: compositions
    singular: composition
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.synthesizer.name
      name: Synthesizer
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.simplified.status
      name: Status
      type: string
    - jsonPath: .status.currentSynthesis.revision
      name: Revision
      type: integer
    - jsonPath: .status.simplified.error
      name: Error
      type: string
    name: v1
    schema:
      openAPIV3Schema:
        description: "One use of a Synthesizer: the inputs that it is given, and the objects that result."
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The desired state.
            properties:
              bindings:
                description: The objects that fill the Synthesizer's refs. Of two with one key, the first counts.
                items:
                  description: Fills one ref of the Synthesizer with an object.
                  properties:
                    key:
                      description: The key of the ref.
                      type: string
                    resource:
                      description: The object.
                      properties:
                        name:
                          description: The object's name.
                          type: string
                        namespace:
                          description: The object's namespace; the Composition's by default.
                          type: string
                      required:
                      - name
                      type: object
                  required:
                  - key
                  - resource
                  type: object
                type: array
              dependsOn:
                description: Compositions that must be ready before this one is synthesized, and that are deleted after it.
                items:
                  description: Another Composition.
                  properties:
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace; this Composition's by default.
                      type: string
                  type: object
                maxItems: 50
                type: array
              instance:
                description: The instance of a Synthesizer's API that it stands for. Rondo keeps this copy up to date.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              serviceAccountName:
                description: A ServiceAccount of this namespace that is impersonated to read inputs and to write objects.
                type: string
              suspend:
                description: Stops synthesis, applying, repair and deletion until it is unset.
                type: boolean
              synthesisEnv:
                description: Environment variables of the synthesis; `.Env` in a template.
                items:
                  description: An environment variable.
                  properties:
                    name:
                      description: Its name.
                      maxLength: 100
                      type: string
                    value:
                      description: Its value.
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 500
                type: array
              synthesizer:
                description: The Synthesizer that renders the objects.
                properties:
                  labelSelector:
                    description: Used when there is no name. It must match exactly one Synthesizer.
                    properties:
                      matchExpressions:
                        items:
                          properties:
                            key:
                              type: string
                            operator:
                              type: string
                            values:
                              items:
                                type: string
                              type: array
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                      matchLabels:
                        additionalProperties:
                          type: string
                        type: object
                    type: object
                  name:
                    description: The Synthesizer's name.
                    type: string
                  revision:
                    description: Pins the Composition to this revision, so that rollouts pass it by.
                    format: int64
                    minimum: 1
                    type: integer
                type: object
                x-kubernetes-validations:
                - message: at least one of name or labelSelector must be set
                  rule: has(self.name) || has(self.labelSelector)
              target:
                description: The cluster that receives the objects, if it is not the default one. Immutable.
                maxProperties: 1
                minProperties: 1
                properties:
                  kubeconfigSecret:
                    description: A Secret of this namespace that holds a kubeconfig.
                    properties:
                      key:
                        description: The key. By default the first of `kubeconfig`, `value` and `value.yaml` that the Secret has.
                        type: string
                      name:
                        description: The Secret's name.
                        type: string
                    required:
                    - name
                    type: object
                  manifestWork:
                    description: A managed cluster of the Open Cluster Management hub that holds this Composition.
                    properties:
                      cluster:
                        description: Its name, which is the hub's namespace for its ManifestWorks.
                        maxLength: 63
                        minLength: 1
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - cluster
                    type: object
                type: object
            type: object
            x-kubernetes-validations:
            - message: "spec.target is immutable: create another Composition for another cluster"
              rule: has(self.target) == has(oldSelf.target) && (!has(self.target) || self.target == oldSelf.target)
          status:
            default:
              observedGeneration: 0
            description: What Rondo has observed and done.
            properties:
              approvals:
                additionalProperties:
                  description: What a person decides about a held deletion.
                  enum:
                  - Delete
                  - Keep
                  type: string
                description: What has been decided for its deletions by an annotation of its Synthesizer, by their ids.
                type: object
                x-kubernetes-map-type: atomic
              conditions:
                description: "`Ready`, `Reconciling` and `Stalled`."
                items:
                  description: A standard Kubernetes condition.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause in a sentence.
                      type: string
                    observedGeneration:
                      description: The generation that it describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause in a word.
                      type: string
                    status:
                      description: "`True` or `False`."
                      type: string
                    type:
                      description: The condition's type, such as `Ready`.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              currentSynthesis:
                description: The synthesis whose objects are applied.
                properties:
                  attempts:
                    description: Counts the tries, from 1.
                    format: int64
                    type: integer
                  blocked:
                    description: Why it gave no output, if only a change can fix that. It is then not retried.
                    properties:
                      message:
                        description: The cause in a sentence.
                        type: string
                      reason:
                        description: The cause in a word.
                        type: string
                      severity:
                        description: What it takes to go on.
                        enum:
                        - Waiting
                        - Retrying
                        - Stalled
                        type: string
                    type: object
                  canceled:
                    description: When it failed.
                    format: date-time
                    type: string
                  deferred:
                    description: Whether a rollout dispatched it.
                    type: boolean
                  initialized:
                    description: When it was dispatched.
                    format: date-time
                    type: string
                  inputRevisions:
                    description: The inputs that it read.
                    items:
                      description: The version of one input.
                      properties:
                        compositionGeneration:
                          description: Its `eno.azure.io/composition-generation` annotation.
                          format: int64
                          type: integer
                        ignoreSideEffects:
                          description: Its `eno.azure.io/ignore-side-effects` annotation.
                          type: boolean
                        key:
                          description: The key of the ref.
                          type: string
                        resourceVersion:
                          description: The object's resourceVersion.
                          type: string
                        revision:
                          description: Its `eno.azure.io/revision` annotation.
                          format: int64
                          type: integer
                        synthesizerGeneration:
                          description: Its `eno.azure.io/synthesizer-generation` annotation.
                          format: int64
                          type: integer
                        uid:
                          description: The object's UID.
                          type: string
                      type: object
                    type: array
                  observedCompositionGeneration:
                    description: The generation of the Composition that it was made from.
                    format: int64
                    type: integer
                  observedSynthesizerGeneration:
                    description: The generation of the Synthesizer that it was made from.
                    format: int64
                    type: integer
                  pinned:
                    description: Whether a pin or `spec.rollout` chose the revision.
                    type: boolean
                  podCreation:
                    description: When its pod was created.
                    format: date-time
                    type: string
                  progress:
                    description: How the last attempt to apply its objects ended.
                    properties:
                      cause:
                        description: What is in the way.
                        properties:
                          message:
                            description: The cause in a sentence.
                            type: string
                          reason:
                            description: The cause in a word.
                            type: string
                          severity:
                            description: What it takes to go on.
                            enum:
                            - Waiting
                            - Retrying
                            - Stalled
                            type: string
                        type: object
                      context:
                        description: A digest of the labels and annotations that the Composition had.
                        type: string
                      outage:
                        description: The objects that have been ready and are down, and why.
                        type: string
                      ownerReferences:
                        description: Whether some objects carry an owner reference to the Composition.
                        type: boolean
                      parts:
                        additionalProperties:
                          description: Something that is in the way.
                          properties:
                            message:
                              description: The cause in a sentence.
                              type: string
                            reason:
                              description: The cause in a word.
                              type: string
                            severity:
                              description: What it takes to go on.
                              enum:
                              - Waiting
                              - Retrying
                              - Stalled
                              type: string
                          type: object
                        description: Under `--resource-filter`, what is in the way of each part, by a digest of its filter.
                        type: object
                    type: object
                  reach:
                    description: Where its objects may lie, if `api` or `writes` bounds its Composition or a parent of that.
                    properties:
                      namespaces:
                        description: The Namespaces that were found to be its own.
                        items:
                          type: string
                        type: array
                      parents:
                        description: The Compositions that it is nested in, as `NAMESPACE/NAME`. It may write where they may.
                        items:
                          type: string
                        type: array
                      writes:
                        description: What its Synthesizer lists, and those of its parents.
                        items:
                          description: Objects that an instance may write. In each field, `*` means any.
                          properties:
                            group:
                              description: The API group; empty for the core group.
                              type: string
                            kind:
                              description: The kind.
                              type: string
                            namespace:
                              description: The namespace; empty for a cluster-scoped kind.
                              type: string
                          required:
                          - kind
                          type: object
                        type: array
                    type: object
                  ready:
                    description: When all of its objects had become ready.
                    format: date-time
                    type: string
                  reconciled:
                    description: When all of its objects had been applied.
                    format: date-time
                    type: string
                  refresh:
                    description: Whether a change to a looked-up object caused the synthesis. A refresh keeps the revision of the one before.
                    type: boolean
                  release:
                    description: For a chart, the install or upgrade that it stands for.
                    properties:
                      digest:
                        description: A sealed digest of the chart, values, patches and capabilities.
                        type: string
                      done:
                        description: Whether the release has been ready, or is a takeover and so has no hooks to run.
                        type: boolean
                      install:
                        description: Whether it is the install, and not an upgrade or the takeover of objects that were there.
                        type: boolean
                      lookups:
                        description: A sealed digest of what the chart looked up, besides its own objects.
                        type: string
                      revision:
                        description: What the chart sees as `.Release.Revision`. It counts the changes, from 1.
                        format: int64
                        type: integer
                    type: object
                  requestIDs:
                    description: The ids of the requests that it answers.
                    items:
                      type: string
                    type: array
                  resourceSlices:
                    description: The slices that hold its output.
                    items:
                      description: A ResourceSlice of the Composition's namespace.
                      properties:
                        name:
                          description: Its name.
                          type: string
                      type: object
                    type: array
                  results:
                    description: What the function reported.
                    items:
                      description: A message from a function.
                      properties:
                        message:
                          description: The text.
                          type: string
                        severity:
                          description: "`error` fails the synthesis."
                          type: string
                        tags:
                          additionalProperties:
                            type: string
                          description: Free-form details.
                          type: object
                      type: object
                    type: array
                  retainedSlices:
                    description: Slices of earlier syntheses that hold the last applied manifest of an object whose update waits.
                    items:
                      description: A ResourceSlice of the Composition's namespace.
                      properties:
                        name:
                          description: Its name.
                          type: string
                      type: object
                    type: array
                  revision:
                    description: The revision of the Synthesizer.
                    format: int64
                    type: integer
                  rotate:
                    description: The `rondo.dev/rotate` annotation that it answers.
                    type: string
                  snapshots:
                    additionalProperties:
                      format: int64
                      type: integer
                    description: Under `spec.rollout`, the number of the snapshot that it reads for each deferred input, by the ref's key.
                    type: object
                  synthesized:
                    description: When the function ended.
                    format: date-time
                    type: string
                  synthesizerUID:
                    description: The UID of the Synthesizer.
                    type: string
                  turn:
                    description: The number of the last rollout in which the Composition had had its turn.
                    format: int64
                    type: integer
                  uuid:
                    description: Identifies the run. Only the one that was dispatched last may commit.
                    type: string
                  wasReady:
                    description: Whether the Composition was ready when a rollout reached it, so that the rollout waits for it.
                    type: boolean
                type: object
              dependencyStatus:
                description: The Compositions that this one waits for.
                properties:
                  blocked:
                    description: Whether the Composition is held back.
                    type: boolean
                  blockedBy:
                    description: The Compositions that hold it back.
                    items:
                      description: A Composition that holds another back.
                      properties:
                        name:
                          description: Its name.
                          type: string
                        namespace:
                          description: Its namespace.
                          type: string
                        reason:
                          description: "`DependencyNotFound`, `DependencyNotReady` or `DependentNotDeleted`."
                          type: string
                      type: object
                    type: array
                  reason:
                    description: "`WaitingOnDependencies`, `CircularDependency` or `WaitingOnDependents`."
                    type: string
                type: object
              generated:
                additionalProperties:
                  type: string
                description: The keys of the values that have been generated, each with the last text that asked to rotate it.
                type: object
              health:
                description: The Composition's health, as that rollout last asked for it.
                items:
                  description: The health of a Composition's live objects, which is followed while a rollout depends on it.
                  properties:
                    check:
                      description: The request of the rollout that this answers.
                      type: string
                    failed:
                      description: Since when the fault has been a permanent one.
                      format: date-time
                      type: string
                    generations:
                      description: A digest of the objects' UIDs and generations.
                      type: string
                    healthy:
                      description: Whether all objects are applied, ready and healthy.
                      type: boolean
                    message:
                      description: What is wrong.
                      type: string
                    part:
                      description: Under `--resource-filter`, the part that this is about.
                      type: string
                    proved:
                      description: Whether it has been healthy since its turn.
                      type: boolean
                    relapse:
                      description: What was wrong at the last relapse.
                      type: string
                    relapsed:
                      description: When an object last became unhealthy although nobody had changed it.
                      format: date-time
                      type: string
                    since:
                      description: When `healthy` last changed.
                      format: date-time
                      type: string
                  type: object
                type: array
              heldDeletions:
                description: The deletions that wait for `rondo approve`.
                items:
                  description: An object that would be lost by a deletion that Rondo holds back.
                  properties:
                    because:
                      description: Why the object would be deleted, if it has not simply left the output.
                      type: string
                    composition:
                      description: In a preflight, the namespace and name of its Composition.
                      type: string
                    id:
                      description: What an approval has to name. It stands for this very object, in this synthesis or rollout alone.
                      type: string
                    object:
                      description: The object's kind, namespace and name.
                      type: string
                    only:
                      description: Set if only one of the two decisions can be carried out.
                      enum:
                      - Delete
                      - Keep
                      type: string
                    part:
                      description: Under `--resource-filter`, the part that holds it.
                      type: string
                  type: object
                type: array
              hold:
                description: Why no synthesis can start.
                properties:
                  message:
                    description: The cause in a sentence.
                    type: string
                  reason:
                    description: The cause in a word.
                    type: string
                  severity:
                    description: What it takes to go on.
                    enum:
                    - Waiting
                    - Retrying
                    - Stalled
                    type: string
                type: object
              inFlightSynthesis:
                description: The synthesis that is running, or that failed and awaits its retry.
                properties:
                  attempts:
                    description: Counts the tries, from 1.
                    format: int64
                    type: integer
                  blocked:
                    description: Why it gave no output, if only a change can fix that. It is then not retried.
                    properties:
                      message:
                        description: The cause in a sentence.
                        type: string
                      reason:
                        description: The cause in a word.
                        type: string
                      severity:
                        description: What it takes to go on.
                        enum:
                        - Waiting
                        - Retrying
                        - Stalled
                        type: string
                    type: object
                  canceled:
                    description: When it failed.
                    format: date-time
                    type: string
                  deferred:
                    description: Whether a rollout dispatched it.
                    type: boolean
                  initialized:
                    description: When it was dispatched.
                    format: date-time
                    type: string
                  inputRevisions:
                    description: The inputs that it read.
                    items:
                      description: The version of one input.
                      properties:
                        compositionGeneration:
                          description: Its `eno.azure.io/composition-generation` annotation.
                          format: int64
                          type: integer
                        ignoreSideEffects:
                          description: Its `eno.azure.io/ignore-side-effects` annotation.
                          type: boolean
                        key:
                          description: The key of the ref.
                          type: string
                        resourceVersion:
                          description: The object's resourceVersion.
                          type: string
                        revision:
                          description: Its `eno.azure.io/revision` annotation.
                          format: int64
                          type: integer
                        synthesizerGeneration:
                          description: Its `eno.azure.io/synthesizer-generation` annotation.
                          format: int64
                          type: integer
                        uid:
                          description: The object's UID.
                          type: string
                      type: object
                    type: array
                  observedCompositionGeneration:
                    description: The generation of the Composition that it was made from.
                    format: int64
                    type: integer
                  observedSynthesizerGeneration:
                    description: The generation of the Synthesizer that it was made from.
                    format: int64
                    type: integer
                  pinned:
                    description: Whether a pin or `spec.rollout` chose the revision.
                    type: boolean
                  podCreation:
                    description: When its pod was created.
                    format: date-time
                    type: string
                  progress:
                    description: How the last attempt to apply its objects ended.
                    properties:
                      cause:
                        description: What is in the way.
                        properties:
                          message:
                            description: The cause in a sentence.
                            type: string
                          reason:
                            description: The cause in a word.
                            type: string
                          severity:
                            description: What it takes to go on.
                            enum:
                            - Waiting
                            - Retrying
                            - Stalled
                            type: string
                        type: object
                      context:
                        description: A digest of the labels and annotations that the Composition had.
                        type: string
                      outage:
                        description: The objects that have been ready and are down, and why.
                        type: string
                      ownerReferences:
                        description: Whether some objects carry an owner reference to the Composition.
                        type: boolean
                      parts:
                        additionalProperties:
                          description: Something that is in the way.
                          properties:
                            message:
                              description: The cause in a sentence.
                              type: string
                            reason:
                              description: The cause in a word.
                              type: string
                            severity:
                              description: What it takes to go on.
                              enum:
                              - Waiting
                              - Retrying
                              - Stalled
                              type: string
                          type: object
                        description: Under `--resource-filter`, what is in the way of each part, by a digest of its filter.
                        type: object
                    type: object
                  reach:
                    description: Where its objects may lie, if `api` or `writes` bounds its Composition or a parent of that.
                    properties:
                      namespaces:
                        description: The Namespaces that were found to be its own.
                        items:
                          type: string
                        type: array
                      parents:
                        description: The Compositions that it is nested in, as `NAMESPACE/NAME`. It may write where they may.
                        items:
                          type: string
                        type: array
                      writes:
                        description: What its Synthesizer lists, and those of its parents.
                        items:
                          description: Objects that an instance may write. In each field, `*` means any.
                          properties:
                            group:
                              description: The API group; empty for the core group.
                              type: string
                            kind:
                              description: The kind.
                              type: string
                            namespace:
                              description: The namespace; empty for a cluster-scoped kind.
                              type: string
                          required:
                          - kind
                          type: object
                        type: array
                    type: object
                  ready:
                    description: When all of its objects had become ready.
                    format: date-time
                    type: string
                  reconciled:
                    description: When all of its objects had been applied.
                    format: date-time
                    type: string
                  refresh:
                    description: Whether a change to a looked-up object caused the synthesis. A refresh keeps the revision of the one before.
                    type: boolean
                  release:
                    description: For a chart, the install or upgrade that it stands for.
                    properties:
                      digest:
                        description: A sealed digest of the chart, values, patches and capabilities.
                        type: string
                      done:
                        description: Whether the release has been ready, or is a takeover and so has no hooks to run.
                        type: boolean
                      install:
                        description: Whether it is the install, and not an upgrade or the takeover of objects that were there.
                        type: boolean
                      lookups:
                        description: A sealed digest of what the chart looked up, besides its own objects.
                        type: string
                      revision:
                        description: What the chart sees as `.Release.Revision`. It counts the changes, from 1.
                        format: int64
                        type: integer
                    type: object
                  requestIDs:
                    description: The ids of the requests that it answers.
                    items:
                      type: string
                    type: array
                  resourceSlices:
                    description: The slices that hold its output.
                    items:
                      description: A ResourceSlice of the Composition's namespace.
                      properties:
                        name:
                          description: Its name.
                          type: string
                      type: object
                    type: array
                  results:
                    description: What the function reported.
                    items:
                      description: A message from a function.
                      properties:
                        message:
                          description: The text.
                          type: string
                        severity:
                          description: "`error` fails the synthesis."
                          type: string
                        tags:
                          additionalProperties:
                            type: string
                          description: Free-form details.
                          type: object
                      type: object
                    type: array
                  retainedSlices:
                    description: Slices of earlier syntheses that hold the last applied manifest of an object whose update waits.
                    items:
                      description: A ResourceSlice of the Composition's namespace.
                      properties:
                        name:
                          description: Its name.
                          type: string
                      type: object
                    type: array
                  revision:
                    description: The revision of the Synthesizer.
                    format: int64
                    type: integer
                  rotate:
                    description: The `rondo.dev/rotate` annotation that it answers.
                    type: string
                  snapshots:
                    additionalProperties:
                      format: int64
                      type: integer
                    description: Under `spec.rollout`, the number of the snapshot that it reads for each deferred input, by the ref's key.
                    type: object
                  synthesized:
                    description: When the function ended.
                    format: date-time
                    type: string
                  synthesizerUID:
                    description: The UID of the Synthesizer.
                    type: string
                  turn:
                    description: The number of the last rollout in which the Composition had had its turn.
                    format: int64
                    type: integer
                  uuid:
                    description: Identifies the run. Only the one that was dispatched last may commit.
                    type: string
                  wasReady:
                    description: Whether the Composition was ready when a rollout reached it, so that the rollout waits for it.
                    type: boolean
                type: object
              inputRevisions:
                description: The inputs as last seen. Under `spec.rollout`, a deferred input is as its snapshot has it.
                items:
                  description: The version of one input.
                  properties:
                    compositionGeneration:
                      description: Its `eno.azure.io/composition-generation` annotation.
                      format: int64
                      type: integer
                    ignoreSideEffects:
                      description: Its `eno.azure.io/ignore-side-effects` annotation.
                      type: boolean
                    key:
                      description: The key of the ref.
                      type: string
                    resourceVersion:
                      description: The object's resourceVersion.
                      type: string
                    revision:
                      description: Its `eno.azure.io/revision` annotation.
                      format: int64
                      type: integer
                    synthesizerGeneration:
                      description: Its `eno.azure.io/synthesizer-generation` annotation.
                      format: int64
                      type: integer
                    uid:
                      description: The object's UID.
                      type: string
                  type: object
                type: array
              lookups:
                description: What the last run looked up.
                properties:
                  awaitedOutputs:
                    description: The expressions of `spec.outputs` that have no value yet.
                    items:
                      type: string
                    type: array
                  digest:
                    description: A keyed digest of the run's output. A later run with the same output is not recorded.
                    type: string
                  loops:
                    description: How many syntheses in a row were caused only by the output of the synthesis before.
                    format: int64
                    type: integer
                  objects:
                    description: The objects and lists.
                    items:
                      description: An object that a run looked up or, with an empty name, a list.
                      properties:
                        apiVersion:
                          description: Its group and version.
                          type: string
                        generated:
                          description: Whether it is the Secret of generated values, which is beside the Composition and not in the target.
                          type: boolean
                        kind:
                          description: Its name.
                          type: string
                        mark:
                          description: A digest of its `rondo.dev/hash` mark, if it is the Composition's own.
                          type: string
                        name:
                          description: Its name.
                          type: string
                        namespace:
                          description: Its namespace, if it has one.
                          type: string
                        others:
                          description: For a list, a digest of the versions of the objects that are not the Composition's own.
                          type: string
                        version:
                          description: Its resourceVersion, or a digest of those of a list. Absent if it did not exist.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                type: object
              observedGeneration:
                description: The generation that `simplified` and `conditions` describe.
                format: int64
                type: integer
              outputs:
                description: What the Synthesizer's `spec.outputs` yields.
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-preserve-unknown-fields: true
              previousSynthesis:
                description: The synthesis before the current one.
                properties:
                  attempts:
                    description: Counts the tries, from 1.
                    format: int64
                    type: integer
                  blocked:
                    description: Why it gave no output, if only a change can fix that. It is then not retried.
                    properties:
                      message:
                        description: The cause in a sentence.
                        type: string
                      reason:
                        description: The cause in a word.
                        type: string
                      severity:
                        description: What it takes to go on.
                        enum:
                        - Waiting
                        - Retrying
                        - Stalled
                        type: string
                    type: object
                  canceled:
                    description: When it failed.
                    format: date-time
                    type: string
                  deferred:
                    description: Whether a rollout dispatched it.
                    type: boolean
                  initialized:
                    description: When it was dispatched.
                    format: date-time
                    type: string
                  inputRevisions:
                    description: The inputs that it read.
                    items:
                      description: The version of one input.
                      properties:
                        compositionGeneration:
                          description: Its `eno.azure.io/composition-generation` annotation.
                          format: int64
                          type: integer
                        ignoreSideEffects:
                          description: Its `eno.azure.io/ignore-side-effects` annotation.
                          type: boolean
                        key:
                          description: The key of the ref.
                          type: string
                        resourceVersion:
                          description: The object's resourceVersion.
                          type: string
                        revision:
                          description: Its `eno.azure.io/revision` annotation.
                          format: int64
                          type: integer
                        synthesizerGeneration:
                          description: Its `eno.azure.io/synthesizer-generation` annotation.
                          format: int64
                          type: integer
                        uid:
                          description: The object's UID.
                          type: string
                      type: object
                    type: array
                  observedCompositionGeneration:
                    description: The generation of the Composition that it was made from.
                    format: int64
                    type: integer
                  observedSynthesizerGeneration:
                    description: The generation of the Synthesizer that it was made from.
                    format: int64
                    type: integer
                  pinned:
                    description: Whether a pin or `spec.rollout` chose the revision.
                    type: boolean
                  podCreation:
                    description: When its pod was created.
                    format: date-time
                    type: string
                  progress:
                    description: How the last attempt to apply its objects ended.
                    properties:
                      cause:
                        description: What is in the way.
                        properties:
                          message:
                            description: The cause in a sentence.
                            type: string
                          reason:
                            description: The cause in a word.
                            type: string
                          severity:
                            description: What it takes to go on.
                            enum:
                            - Waiting
                            - Retrying
                            - Stalled
                            type: string
                        type: object
                      context:
                        description: A digest of the labels and annotations that the Composition had.
                        type: string
                      outage:
                        description: The objects that have been ready and are down, and why.
                        type: string
                      ownerReferences:
                        description: Whether some objects carry an owner reference to the Composition.
                        type: boolean
                      parts:
                        additionalProperties:
                          description: Something that is in the way.
                          properties:
                            message:
                              description: The cause in a sentence.
                              type: string
                            reason:
                              description: The cause in a word.
                              type: string
                            severity:
                              description: What it takes to go on.
                              enum:
                              - Waiting
                              - Retrying
                              - Stalled
                              type: string
                          type: object
                        description: Under `--resource-filter`, what is in the way of each part, by a digest of its filter.
                        type: object
                    type: object
                  reach:
                    description: Where its objects may lie, if `api` or `writes` bounds its Composition or a parent of that.
                    properties:
                      namespaces:
                        description: The Namespaces that were found to be its own.
                        items:
                          type: string
                        type: array
                      parents:
                        description: The Compositions that it is nested in, as `NAMESPACE/NAME`. It may write where they may.
                        items:
                          type: string
                        type: array
                      writes:
                        description: What its Synthesizer lists, and those of its parents.
                        items:
                          description: Objects that an instance may write. In each field, `*` means any.
                          properties:
                            group:
                              description: The API group; empty for the core group.
                              type: string
                            kind:
                              description: The kind.
                              type: string
                            namespace:
                              description: The namespace; empty for a cluster-scoped kind.
                              type: string
                          required:
                          - kind
                          type: object
                        type: array
                    type: object
                  ready:
                    description: When all of its objects had become ready.
                    format: date-time
                    type: string
                  reconciled:
                    description: When all of its objects had been applied.
                    format: date-time
                    type: string
                  refresh:
                    description: Whether a change to a looked-up object caused the synthesis. A refresh keeps the revision of the one before.
                    type: boolean
                  release:
                    description: For a chart, the install or upgrade that it stands for.
                    properties:
                      digest:
                        description: A sealed digest of the chart, values, patches and capabilities.
                        type: string
                      done:
                        description: Whether the release has been ready, or is a takeover and so has no hooks to run.
                        type: boolean
                      install:
                        description: Whether it is the install, and not an upgrade or the takeover of objects that were there.
                        type: boolean
                      lookups:
                        description: A sealed digest of what the chart looked up, besides its own objects.
                        type: string
                      revision:
                        description: What the chart sees as `.Release.Revision`. It counts the changes, from 1.
                        format: int64
                        type: integer
                    type: object
                  requestIDs:
                    description: The ids of the requests that it answers.
                    items:
                      type: string
                    type: array
                  resourceSlices:
                    description: The slices that hold its output.
                    items:
                      description: A ResourceSlice of the Composition's namespace.
                      properties:
                        name:
                          description: Its name.
                          type: string
                      type: object
                    type: array
                  results:
                    description: What the function reported.
                    items:
                      description: A message from a function.
                      properties:
                        message:
                          description: The text.
                          type: string
                        severity:
                          description: "`error` fails the synthesis."
                          type: string
                        tags:
                          additionalProperties:
                            type: string
                          description: Free-form details.
                          type: object
                      type: object
                    type: array
                  retainedSlices:
                    description: Slices of earlier syntheses that hold the last applied manifest of an object whose update waits.
                    items:
                      description: A ResourceSlice of the Composition's namespace.
                      properties:
                        name:
                          description: Its name.
                          type: string
                      type: object
                    type: array
                  revision:
                    description: The revision of the Synthesizer.
                    format: int64
                    type: integer
                  rotate:
                    description: The `rondo.dev/rotate` annotation that it answers.
                    type: string
                  snapshots:
                    additionalProperties:
                      format: int64
                      type: integer
                    description: Under `spec.rollout`, the number of the snapshot that it reads for each deferred input, by the ref's key.
                    type: object
                  synthesized:
                    description: When the function ended.
                    format: date-time
                    type: string
                  synthesizerUID:
                    description: The UID of the Synthesizer.
                    type: string
                  turn:
                    description: The number of the last rollout in which the Composition had had its turn.
                    format: int64
                    type: integer
                  uuid:
                    description: Identifies the run. Only the one that was dispatched last may commit.
                    type: string
                  wasReady:
                    description: Whether the Composition was ready when a rollout reached it, so that the rollout waits for it.
                    type: boolean
                type: object
              requests:
                description: Requests for a synthesis that came over the bus.
                properties:
                  pending:
                    description: The requests that await their synthesis.
                    items:
                      type: string
                    type: array
                  seen:
                    description: The latest requests that were accepted; a repeat of one is ignored.
                    items:
                      type: string
                    type: array
                type: object
              simplified:
                description: The rest of the status in a word and a sentence.
                properties:
                  error:
                    description: What is wrong, if anything is.
                    type: string
                  status:
                    description: The state, such as `Ready`.
                    type: string
                type: object
              sliceStates:
                additionalProperties:
                  type: string
                description: "What became of the manifests of each slice of format 4, by its name: the list that other slices have in `status.resources`, as compressed JSON in base64."
                type: object
              target:
                description: Where objects have been applied.
                properties:
                  cluster:
                    description: "The identity of the cluster: `local`, or one derived from a remote cluster."
                    type: string
                  kinds:
                    description: Every kind that a synthesis has held, so that its objects can be found by their marks.
                    items:
                      description: A kind of object.
                      properties:
                        apiVersion:
                          description: Its group and version.
                          type: string
                        kind:
                          description: Its name.
                          type: string
                      type: object
                    type: array
                  parts:
                    additionalProperties:
                      type: string
                    description: "In place of `cluster` under `--resource-filter`: the cluster of each part, by a digest of its filter."
                    type: object
                type: object
              turn:
                description: The Composition's last turn in a rollout under `spec.rollout`.
                properties:
                  began:
                    description: When the turn came.
                    format: date-time
                    type: string
                  counts:
                    description: "Whether its failure counts: it was healthy before, or an earlier rollout had broken it."
                    type: boolean
                  number:
                    description: The number of the rollout.
                    format: int64
                    type: integer
                  revision:
                    description: The revision that it got; absent if it got only a deferred input.
                    format: int64
                    type: integer
                  synthesizer:
                    description: The Synthesizer's name.
                    type: string
                type: object
            type: object
            x-kubernetes-map-type: atomic
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  labels:
    rondo.dev/api: "true"
  name: synthesizers.eno.azure.io
spec:
  group: eno.azure.io
  names:
    kind: Synthesizer
    listKind: SynthesizerList
    plural: synthesizers
    singular: synthesizer
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.image
      name: Image
      type: string
    - jsonPath: .status.revision
      name: Revision
      type: integer
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: A template, chart or program that turns inputs into Kubernetes objects.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The desired state.
            properties:
              api:
                description: A kind of your own, whose objects are used in place of Compositions.
                properties:
                  columns:
                    description: More columns for `kubectl get`.
                    items:
                      description: A column of `kubectl get`. It shows one output or one field.
                      properties:
                        jsonPath:
                          description: A path such as `.spec.size`.
                          type: string
                        name:
                          description: Its heading.
                          type: string
                        output:
                          description: The key of an output.
                          type: string
                      required:
                      - name
                      type: object
                    type: array
                  composition:
                    description: What each instance's Composition gets.
                    properties:
                      metadata:
                        description: Its labels and annotations.
                        properties:
                          annotations:
                            additionalProperties:
                              type: string
                            description: The annotations.
                            type: object
                          labels:
                            additionalProperties:
                              type: string
                            description: The labels.
                            type: object
                        type: object
                      spec:
                        description: Fields of its spec.
                        properties:
                          bindings:
                            description: The objects that fill the Synthesizer's refs.
                            items:
                              description: Fills one ref of the Synthesizer with an object.
                              properties:
                                key:
                                  description: The key of the ref.
                                  type: string
                                resource:
                                  description: The object.
                                  properties:
                                    name:
                                      description: The object's name.
                                      type: string
                                    namespace:
                                      description: The object's namespace; the Composition's by default.
                                      type: string
                                  required:
                                  - name
                                  type: object
                              required:
                              - key
                              - resource
                              type: object
                            type: array
                          dependsOn:
                            description: Compositions that must be ready first.
                            items:
                              description: Another Composition.
                              properties:
                                name:
                                  description: Its name.
                                  type: string
                                namespace:
                                  description: Its namespace; this Composition's by default.
                                  type: string
                              type: object
                            maxItems: 50
                            type: array
                          serviceAccountName:
                            description: The ServiceAccount that is impersonated.
                            type: string
                          synthesisEnv:
                            description: Environment variables of the synthesis.
                            items:
                              description: An environment variable.
                              properties:
                                name:
                                  description: Its name.
                                  maxLength: 100
                                  type: string
                                value:
                                  description: Its value.
                                  type: string
                              required:
                              - name
                              type: object
                            maxItems: 500
                            type: array
                          target:
                            description: The cluster that receives the objects. A Composition keeps the one that it was created with.
                            maxProperties: 1
                            minProperties: 1
                            properties:
                              kubeconfigSecret:
                                description: A Secret of this namespace that holds a kubeconfig.
                                properties:
                                  key:
                                    description: The key. By default the first of `kubeconfig`, `value` and `value.yaml` that the Secret has.
                                    type: string
                                  name:
                                    description: The Secret's name.
                                    type: string
                                required:
                                - name
                                type: object
                              manifestWork:
                                description: A managed cluster of the Open Cluster Management hub that holds this Composition.
                                properties:
                                  cluster:
                                    description: Its name, which is the hub's namespace for its ManifestWorks.
                                    maxLength: 63
                                    minLength: 1
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                    type: string
                                required:
                                - cluster
                                type: object
                            type: object
                        type: object
                    type: object
                  copyLabels:
                    description: The keys of the labels that pass from an instance to its Composition.
                    items:
                      type: string
                    type: array
                  group:
                    description: The API group, such as `platform.example.com`.
                    type: string
                  kind:
                    description: The kind, such as `WebApp`.
                    type: string
                  openAPIV3Schema:
                    description: Instead of `schema` and `types`, the schema of `spec` as a CRD has it.
                    type: object
                    x-kubernetes-map-type: atomic
                    x-kubernetes-preserve-unknown-fields: true
                  plural:
                    description: The name of its resource; by default the kind's plural in lower case.
                    type: string
                  schema:
                    description: The fields of `spec`, in SimpleSchema notation.
                    type: object
                    x-kubernetes-map-type: atomic
                    x-kubernetes-preserve-unknown-fields: true
                  shortNames:
                    description: Other names for kubectl.
                    items:
                      type: string
                    type: array
                  types:
                    description: Named types that `schema` can use.
                    type: object
                    x-kubernetes-map-type: atomic
                    x-kubernetes-preserve-unknown-fields: true
                  version:
                    description: The version; `v1` by default.
                    type: string
                required:
                - group
                - kind
                type: object
              command:
                default:
                - synthesize
                description: The program and its arguments.
                items:
                  type: string
                type: array
              execTimeout:
                default: 10s
                description: Ignored, as in Eno, but it may not exceed `podTimeout`. The flag `--pod-timeout` limits a run.
                type: string
              generate:
                description: Random values that each Composition gets once, and keeps.
                items:
                  description: A random value.
                  properties:
                    key:
                      description: The name under which the function sees it.
                      maxLength: 63
                      pattern: ^[A-Za-z0-9_][-A-Za-z0-9_.]*$
                      type: string
                    length:
                      description: How many characters a password or a hex value has; 32 by default.
                      format: int64
                      maximum: 1024
                      minimum: 4
                      type: integer
                    type:
                      description: A `password` (the default) has letters and digits, `hex` has lower-case hex digits, and a `uuid` is of version 4.
                      enum:
                      - password
                      - hex
                      - uuid
                      type: string
                  required:
                  - key
                  type: object
                maxItems: 100
                type: array
                x-kubernetes-list-map-keys:
                - key
                x-kubernetes-list-type: map
              helm:
                description: A Helm chart.
                properties:
                  buildMetadata:
                    description: What follows the `+` in the version that the chart's templates see. Flux puts a digest there.
                    pattern: ^[0-9A-Za-z.-]*$
                    type: string
                  chart:
                    description: The chart's name in `repo`. Without that, an `oci://` reference or, in development, a folder.
                    minLength: 1
                    type: string
                  integers:
                    description: The paths of values that the chart gets as integers, as from `helm --set`, such as `limits.bytes` or `ports[0]`. Other numbers are floats, as from a file.
                    items:
                      type: string
                    type: array
                  repo:
                    description: The URL of a chart repository, or of an OCI registry's folder.
                    type: string
                  skipSchemaValidation:
                    description: Leaves the values unchecked by the chart's `values.schema.json`, which may refer to a URL that is out of reach.
                    type: boolean
                  values:
                    description: A Go template that yields the values as YAML.
                    type: string
                  version:
                    description: A version or a range of them; the latest by default.
                    type: string
                required:
                - chart
                type: object
              image:
                description: A container image that holds the program.
                type: string
              isolation:
                description: "Which runs may reuse a pod: those of any Composition (`shared`, the default), of one `namespace`, or none (`run`). A run whose author has set variables never shares a pod with another namespace."
                enum:
                - shared
                - namespace
                - run
                type: string
              lookups:
                description: What the function may look up, besides the Composition's own namespace and objects.
                items:
                  description: Objects that a function may look up.
                  properties:
                    group:
                      description: The API group; empty for the core group.
                      type: string
                    kind:
                      description: The kind.
                      type: string
                    namespace:
                      description: Only those of this namespace; by default those of any.
                      type: string
                  required:
                  - kind
                  type: object
                type: array
              outputs:
                description: A Go template that yields a mapping, which becomes each Composition's `status.outputs`.
                type: string
              patches:
                description: Changes to the function's output, in order.
                items:
                  description: A change to some objects of an output.
                  properties:
                    patch:
                      description: A strategic merge patch, or a list of RFC 6902 operations, as YAML or JSON.
                      minLength: 1
                      type: string
                    target:
                      description: The objects to change; by default the one that the patch names.
                      properties:
                        annotationSelector:
                          description: A selector of the same form for annotations.
                          type: string
                        group:
                          description: A regular expression for the whole API group.
                          type: string
                        kind:
                          description: A regular expression for the whole kind.
                          type: string
                        labelSelector:
                          description: A selector as kubectl takes it, such as `tier=web,!legacy`.
                          type: string
                        name:
                          description: A regular expression for the whole name.
                          type: string
                        namespace:
                          description: A regular expression for the whole namespace. An object that names none is in the Composition's.
                          type: string
                        version:
                          description: A regular expression for the whole version, such as `v1`.
                          type: string
                      type: object
                  required:
                  - patch
                  type: object
                type: array
              podOverrides:
                description: Settings of the pods that run the image.
                properties:
                  affinity:
                    properties:
                      nodeAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                preference:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchFields:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - preference
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            properties:
                              nodeSelectorTerms:
                                items:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchFields:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                  type: object
                                type: array
                            required:
                            - nodeSelectorTerms
                            type: object
                        type: object
                      podAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                podAffinityTerm:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                        type: object
                      podAntiAffinity:
                        properties:
                          preferredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                podAffinityTerm:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                weight:
                                  format: int32
                                  type: integer
                              required:
                              - podAffinityTerm
                              - weight
                              type: object
                            type: array
                          requiredDuringSchedulingIgnoredDuringExecution:
                            items:
                              properties:
                                labelSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                matchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                mismatchLabelKeys:
                                  items:
                                    type: string
                                  type: array
                                namespaceSelector:
                                  properties:
                                    matchExpressions:
                                      items:
                                        properties:
                                          key:
                                            type: string
                                          operator:
                                            type: string
                                          values:
                                            items:
                                              type: string
                                            type: array
                                        required:
                                        - key
                                        - operator
                                        type: object
                                      type: array
                                    matchLabels:
                                      additionalProperties:
                                        type: string
                                      type: object
                                  type: object
                                namespaces:
                                  items:
                                    type: string
                                  type: array
                                topologyKey:
                                  type: string
                              required:
                              - topologyKey
                              type: object
                            type: array
                        type: object
                    type: object
                  annotations:
                    additionalProperties:
                      type: string
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    type: object
                  resources:
                    properties:
                      claims:
                        items:
                          properties:
                            name:
                              type: string
                            request:
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      limits:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        type: object
                      requests:
                        additionalProperties:
                          x-kubernetes-int-or-string: true
                        type: object
                    type: object
                type: object
              podTimeout:
                default: 2m
                description: Ignored, as in Eno.
                type: string
              refs:
                description: The inputs.
                items:
                  description: An input that a Synthesizer takes.
                  properties:
                    defer:
                      description: Rolls its changes out in batches, like a change to the Synthesizer.
                      type: boolean
                    key:
                      description: The name under which the function sees it.
                      type: string
                    optional:
                      default: false
                      description: Lets synthesis go on without it.
                      type: boolean
                    resource:
                      description: The input's kind, and optionally the object itself.
                      properties:
                        group:
                          description: The API group; empty for the core group.
                          type: string
                        kind:
                          description: The kind.
                          type: string
                        name:
                          description: Binds this object for every Composition, whatever their own bindings say.
                          type: string
                        namespace:
                          description: The named object's namespace, by default the Composition's. With `selector`, the one to search, by default all.
                          type: string
                        selector:
                          description: Makes the input the list of all objects with these labels.
                          properties:
                            matchExpressions:
                              description: Further requirements.
                              items:
                                description: What one label has to be.
                                properties:
                                  key:
                                    description: The label's key.
                                    minLength: 1
                                    type: string
                                  operator:
                                    description: How its value is tested.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: The values, for `In` and `NotIn`.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: In and NotIn need values, and Exists and DoesNotExist take none
                                  rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                              maxItems: 32
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that it must have.
                              type: object
                          type: object
                        version:
                          description: The API version; the server's preferred one by default.
                          type: string
                      required:
                      - kind
                      type: object
                      x-kubernetes-validations:
                      - message: set at most one of name and selector
                        rule: "!has(self.selector) || !has(self.name) || self.name == ''"
                  required:
                  - key
                  - resource
                  type: object
                type: array
              rollout:
                description: How changes reach the Compositions. Without it, any synthesis takes the newest revision.
                properties:
                  cooldown:
                    description: How long a healthy batch is watched before the next begins; `--rollout-cooldown` by default.
                    pattern: ^(0|([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h)){1,4})$
                    type: string
                  maxFailures:
                    description: How many Compositions may fail, as a count or a percentage that is rounded down; none by default.
                    minimum: 0
                    pattern: ^(100|[0-9]{1,2})%$
                    x-kubernetes-int-or-string: true
                  onFailure:
                    description: "What happens when more fail: `Pause`, the default, or `Rollback`."
                    enum:
                    - Pause
                    - Rollback
                    type: string
                  progressDeadline:
                    description: A Composition that is not ready and healthy this long after its batch began has failed; 10m by default.
                    pattern: ^(0|([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h)){1,4})$
                    type: string
                  steps:
                    description: A Composition is in the first step that matches it. Those that none matches go last.
                    items:
                      description: Some Compositions, which get a change after those of earlier steps.
                      properties:
                        approval:
                          description: Whether it waits for `rondo rollout approve` before it begins.
                          type: boolean
                        maxBatch:
                          description: Its largest batch; `--rollout-max-batch` by default.
                          format: int64
                          maximum: 1000000
                          minimum: 1
                          type: integer
                        name:
                          description: Its name.
                          maxLength: 63
                          minLength: 1
                          pattern: ^[A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?$
                          type: string
                        selector:
                          description: The labels of its Compositions; by default it takes all that are left.
                          properties:
                            matchExpressions:
                              description: Further requirements.
                              items:
                                description: What one label has to be.
                                properties:
                                  key:
                                    description: The label's key.
                                    minLength: 1
                                    type: string
                                  operator:
                                    description: How its value is tested.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: The values, for `In` and `NotIn`.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: In and NotIn need values, and Exists and DoesNotExist take none
                                  rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                              maxItems: 32
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: Labels that it must have.
                              type: object
                          type: object
                        soak:
                          description: How long they all have to stay healthy before the next step begins.
                          pattern: ^(0|([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h)){1,4})$
                          type: string
                      required:
                      - name
                      type: object
                    maxItems: 32
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                type: object
              template:
                description: A Go template that yields a YAML stream. Set at most one of `template`, `helm` and `image`.
                type: string
              writes:
                description: What an instance may write, besides its own namespace and the Namespaces that it makes.
                items:
                  description: Objects that an instance may write. In each field, `*` means any.
                  properties:
                    group:
                      description: The API group; empty for the core group.
                      type: string
                    kind:
                      description: The kind.
                      type: string
                    namespace:
                      description: The namespace; empty for a cluster-scoped kind.
                      type: string
                  required:
                  - kind
                  type: object
                maxItems: 100
                type: array
            type: object
            x-kubernetes-validations:
            - message: podTimeout must be greater than execTimeout
              rule: duration(self.execTimeout) <= duration(self.podTimeout)
            - message: set at most one of template, helm and image
              rule: "[has(self.template), has(self.helm), has(self.image)].filter(set, set).size() <= 1"
          status:
            default:
              observedGeneration: 0
            description: What Rondo has observed and done.
            properties:
              api:
                description: How `spec.api` stands.
                properties:
                  cause:
                    description: Why the API is not served as it is written.
                    properties:
                      message:
                        description: The cause in a sentence.
                        type: string
                      reason:
                        description: The cause in a word.
                        type: string
                      severity:
                        description: What it takes to go on.
                        enum:
                        - Waiting
                        - Retrying
                        - Stalled
                        type: string
                    type: object
                  defaultsPending:
                    description: Whether the CRD lacks a new default until the rollout is complete.
                    type: boolean
                  name:
                    description: The name of the CRD.
                    type: string
                  observedGeneration:
                    description: The generation of the Synthesizer that this describes.
                    format: int64
                    type: integer
                type: object
              conditions:
                description: "`Ready`, `Reconciling` and `Stalled`."
                items:
                  description: A standard Kubernetes condition.
                  properties:
                    lastTransitionTime:
                      description: When `status` last changed.
                      format: date-time
                      type: string
                    message:
                      description: The cause in a sentence.
                      type: string
                    observedGeneration:
                      description: The generation that it describes.
                      format: int64
                      type: integer
                    reason:
                      description: The cause in a word.
                      type: string
                    status:
                      description: "`True` or `False`."
                      type: string
                    type:
                      description: The condition's type, such as `Ready`.
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: The generation that this describes.
                format: int64
                type: integer
              phase:
                description: How the rollout stands in a word, or `Stalled` if the API or a refused write is in the way.
                type: string
              preflights:
                additionalProperties:
                  description: What came of rendering a revision for the Compositions of one shard, with nothing stored.
                  properties:
                    deletions:
                      description: The deletions of data that the revision would bring, and that have to be approved first.
                      items:
                        description: An object that would be lost by a deletion that Rondo holds back.
                        properties:
                          because:
                            description: Why the object would be deleted, if it has not simply left the output.
                            type: string
                          composition:
                            description: In a preflight, the namespace and name of its Composition.
                            type: string
                          id:
                            description: What an approval has to name. It stands for this very object, in this synthesis or rollout alone.
                            type: string
                          object:
                            description: The object's kind, namespace and name.
                            type: string
                          only:
                            description: Set if only one of the two decisions can be carried out.
                            enum:
                            - Delete
                            - Keep
                            type: string
                          part:
                            description: Under `--resource-filter`, the part that holds it.
                            type: string
                        type: object
                      type: array
                    failed:
                      description: How many Compositions failed. Counting stops soon after there are too many.
                      format: int64
                      type: integer
                    failures:
                      description: The first few Compositions that failed.
                      items:
                        description: A Composition that is in the way of a rollout.
                        properties:
                          composition:
                            description: Its namespace and name.
                            type: string
                          failed:
                            description: Whether it has failed.
                            type: boolean
                          message:
                            description: What is wrong with it, or what it waits for.
                            type: string
                        type: object
                      type: array
                    namespace:
                      description: The shard's `--composition-namespace`.
                      type: string
                    number:
                      description: The number of the rollout.
                      format: int64
                      type: integer
                    selector:
                      description: The shard's `--composition-label-selector`.
                      type: string
                    unlisted:
                      description: How many deletions the status has no room for. Their Compositions ask about them in their turn.
                      format: int64
                      type: integer
                  type: object
                description: What each shard found when it rendered the revision ahead of the rollout, by subject prefix.
                type: object
              refusals:
                additionalProperties:
                  type: string
                description: The writes that the API server refuses and that no other status can show, by the subject prefix of the shard.
                type: object
              revision:
                description: The newest revision.
                format: int64
                type: integer
              rollout:
                description: The rollout under `spec.rollout`.
                properties:
                  approved:
                    description: The steps that have been approved.
                    items:
                      type: string
                    type: array
                  blockers:
                    description: The first few Compositions that have failed or are waited for.
                    items:
                      description: A Composition that is in the way of a rollout.
                      properties:
                        composition:
                          description: Its namespace and name.
                          type: string
                        failed:
                          description: Whether it has failed.
                          type: boolean
                        message:
                          description: What is wrong with it, or what it waits for.
                          type: string
                      type: object
                    type: array
                  changedInputs:
                    description: The first few inputs that it changes, or that its rollback takes back.
                    items:
                      type: string
                    type: array
                  changesSharedInput:
                    description: Whether it changes an input that several Compositions read.
                    type: boolean
                  completed:
                    description: The number of the last rollout that completed.
                    format: int64
                    type: integer
                  earlier:
                    description: What was stable before, the oldest first. An undo returns to the last of these.
                    items:
                      description: A revision together with the deferred inputs that it has run with.
                      properties:
                        revision:
                          description: The revision.
                          format: int64
                          type: integer
                        snapshots:
                          description: The snapshots of the inputs.
                          type: string
                      type: object
                    type: array
                  ended:
                    description: The number of the last rollout that ended.
                    format: int64
                    type: integer
                  failedRevisions:
                    description: The revisions whose rollout has failed or was undone.
                    items:
                      format: int64
                      type: integer
                    type: array
                  failure:
                    description: Why the rollout has paused by itself.
                    type: string
                  id:
                    description: The id that the approve, resume and undo annotations have to name. It changes after a resume, an undo or an edit of the steps.
                    type: string
                  message:
                    description: What it waits for, or how it ended.
                    type: string
                  newestSnapshot:
                    description: The number of the latest snapshot among those changes.
                    format: int64
                    type: integer
                  number:
                    description: Counts the rollouts. A new revision begins one, and so does a change of a deferred input.
                    format: int64
                    type: integer
                  phase:
                    description: "`Progressing`, `AwaitingApproval`, `Paused`, `RollingBack`, `RolledBack` or `Complete`."
                    type: string
                  position:
                    description: How far it has come.
                    properties:
                      admitted:
                        description: The rank of the last Composition of that step whose turn has come.
                        type: string
                      batch:
                        description: The size that the last batch was allowed.
                        format: int64
                        type: integer
                      batchAfter:
                        description: The rank after which the last batch began.
                        type: string
                      layout:
                        description: A digest of the steps' names and selectors.
                        type: string
                      preflighted:
                        description: Whether the preflight has passed.
                        type: boolean
                      settled:
                        description: Since when the rollout has had no Composition to wait for.
                        format: date-time
                        type: string
                      soaked:
                        description: How many steps are past their soak.
                        format: int64
                        type: integer
                      step:
                        description: The index of the present step.
                        format: int64
                        type: integer
                      unproven:
                        description: Whether the step has paused, or was then resumed, with no Composition healthy.
                        type: boolean
                      witness:
                        description: The rank of a ready Composition that has joined the last batch, because the others could prove nothing.
                        type: string
                    type: object
                  rejectedRevision:
                    description: The revision that was rolled back.
                    format: int64
                    type: integer
                  rejectedSnapshots:
                    description: The snapshots that were rolled back.
                    type: string
                  rejectedWithRevision:
                    description: Those of them that went back together with the rejected revision. The next revision brings them again.
                    type: string
                  rejection:
                    description: Why that revision was rolled back.
                    type: string
                  revision:
                    description: The revision that is being rolled out.
                    format: int64
                    type: integer
                  since:
                    description: When it began, was last resumed, or began to roll back.
                    format: date-time
                    type: string
                  snapshots:
                    description: The snapshots of deferred inputs that are being rolled out. Of each input, the latest of them counts.
                    type: string
                  stableRevision:
                    description: The revision of the Compositions whose turn has not come, and of new ones.
                    format: int64
                    type: integer
                  stableSnapshots:
                    description: The snapshots for the Compositions whose turn has not come, and for new ones.
                    type: string
                  steps:
                    description: How each step stands. The last is that of the Compositions that no selector matches.
                    items:
                      description: How one step of a rollout stands.
                      properties:
                        failed:
                          description: How many have failed.
                          format: int64
                          type: integer
                        healthy:
                          description: How many have proved healthy.
                          format: int64
                          type: integer
                        name:
                          description: Its name.
                          type: string
                        phase:
                          description: "`Pending`, `Progressing`, `Soaking`, `Complete`, or `Skipped` if it has no Composition to update."
                          type: string
                        total:
                          description: How many of its Compositions the rollout concerns.
                          format: int64
                          type: integer
                        updated:
                          description: How many of those have had their turn.
                          format: int64
                          type: integer
                      type: object
                    type: array
                  uneven:
                    description: Whether Compositions still have the differing revisions that they had when `spec.rollout` was added.
                    type: boolean
                type: object
              rollouts:
                additionalProperties:
                  description: The progress of deferred changes through a Synthesizer's Compositions.
                  properties:
                    batch:
                      description: The size that the last batch was allowed.
                      format: int64
                      type: integer
                    generation:
                      description: The generation of the Synthesizer.
                      format: int64
                      type: integer
                    lastBatch:
                      description: When the last batch began.
                      format: date-time
                      type: string
                    message:
                      description: What it waits for.
                      type: string
                    phase:
                      description: "`Progressing`, `Paused` or `Complete`, or under `spec.rollout` any of its phases."
                      type: string
                    total:
                      description: How many Compositions use the Synthesizer.
                      format: int64
                      type: integer
                    waiting:
                      description: How many of them await their turn.
                      format: int64
                      type: integer
                  type: object
                description: The latest rollout of each shard, by subject prefix. Under `spec.rollout`, each repeats `rollout` in short.
                type: object
            type: object
            x-kubernetes-map-type: atomic
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourceslices.eno.azure.io
spec:
  group: eno.azure.io
  names:
    kind: ResourceSlice
    listKind: ResourceSliceList
    plural: resourceslices
    singular: resourceslice
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: A part of the output of a synthesis. Only Rondo writes these.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The desired state.
            properties:
              format:
                description: The version of Rondo's slice format; absent if Eno wrote the slice.
                format: int64
                type: integer
              resources:
                description: The objects that are wanted, and those that are to be pruned.
                items:
                  description: One object, or one part of a large one.
                  properties:
                    among:
                      description: For an object that is to be pruned, how many objects were wanted before it was dropped. The prune limit is a share of that.
                      format: int64
                      type: integer
                    deleted:
                      description: Whether the object is no longer wanted, and is to be pruned.
                      type: boolean
                    encoded:
                      description: The object, if it is sealed or large. In a slice of format 3, all of the entries.
                      properties:
                        data:
                          description: This part of the content, in base64.
                          type: string
                        header:
                          description: The object's identity and what deleting it takes, as JSON text.
                          type: string
                        keyID:
                          description: The key that sealed it, if it is sealed.
                          type: string
                        more:
                          description: How many more parts follow, each as the next entry of the synthesis.
                          format: int64
                          type: integer
                        version:
                          description: The version of the encoding.
                          format: int64
                          type: integer
                      type: object
                    hooks:
                      description: For the hooks of an event, how far an earlier synthesis got with them.
                      properties:
                        awaited:
                          description: The hook that is waited for.
                          properties:
                            apiVersion:
                              description: Its group and version.
                              type: string
                            kind:
                              description: Its name.
                              type: string
                            name:
                              description: Its name.
                              type: string
                            namespace:
                              description: Its namespace, if it has one.
                              type: string
                          required:
                          - name
                          type: object
                        done:
                          description: Whether the hooks that ask to be deleted on success have been deleted.
                          type: boolean
                        failed:
                          description: The synthesis in which that hook has failed.
                          type: string
                        finished:
                          description: Digests of the names of the Jobs and Pods that have succeeded.
                          items:
                            type: string
                          type: array
                        run:
                          description: The install or upgrade that this is about.
                          type: string
                        succeeded:
                          description: Whether all hooks have succeeded.
                          type: boolean
                      type: object
                    manifest:
                      description: The object as JSON text, unless it is encoded.
                      type: string
                    prior:
                      description: Set if an earlier synthesis applied the object.
                      properties:
                        bare:
                          description: Whether Eno applied it with no field to manage, so that the object bears no trace of that.
                          type: boolean
                        confirmed:
                          description: Whether Eno recorded that it had applied the object, and did not merely list it.
                          type: boolean
                        live:
                          description: The object as that synthesis left it; absent if Eno applied it.
                          properties:
                            adopted:
                              description: Whether the object existed before the Composition wanted it. This is kept in case it loses its marks.
                              type: boolean
                            awaited:
                              description: Whether it was already terminating when it was applied, so that it has to be created again.
                              type: boolean
                            drifted:
                              description: Whether it has drifted and was left so.
                              type: boolean
                            failed:
                              description: Whether it has failed permanently, as a Job does.
                              type: boolean
                            fields:
                              description: A digest of the fields that Rondo's field manager holds.
                              type: string
                            gone:
                              description: Whether it has been removed and was left so.
                              type: boolean
                            mark:
                              description: Its `rondo.dev/hash` mark; absent if the Composition does not own it.
                              type: string
                            resourceVersion:
                              description: Its resourceVersion. An older view of the object says nothing about drift.
                              type: string
                            uid:
                              description: Its UID.
                              type: string
                          type: object
                        unchanged:
                          description: Whether that synthesis applied this very manifest.
                          type: boolean
                      type: object
                    since:
                      description: Identifies the synthesis since which the object has been wanted without a break.
                      type: string
                  type: object
                type: array
              synthesisUUID:
                description: The synthesis that wrote the slice.
                type: string
            type: object
          status:
            description: What Rondo has observed and done.
            properties:
              packed:
                description: In a slice of format 3, that list as compressed JSON in base64.
                type: string
              resources:
                description: One for each entry of the spec, in order. For a slice of format 4, the list is in its Composition's `status.sliceStates`.
                items:
                  description: What became of one manifest.
                  properties:
                    deleted:
                      description: "Whether Rondo is done with the object: it is gone, released or left alone."
                      type: boolean
                    follow:
                      description: Whether any change to the object calls for another look.
                      type: boolean
                    hooks:
                      description: For the hooks of an event, how far they have come.
                      properties:
                        awaited:
                          description: The hook that is waited for.
                          properties:
                            apiVersion:
                              description: Its group and version.
                              type: string
                            kind:
                              description: Its name.
                              type: string
                            name:
                              description: Its name.
                              type: string
                            namespace:
                              description: Its namespace, if it has one.
                              type: string
                          required:
                          - name
                          type: object
                        done:
                          description: Whether the hooks that ask to be deleted on success have been deleted.
                          type: boolean
                        failed:
                          description: The synthesis in which that hook has failed.
                          type: string
                        finished:
                          description: Digests of the names of the Jobs and Pods that have succeeded.
                          items:
                            type: string
                          type: array
                        run:
                          description: The install or upgrade that this is about.
                          type: string
                        succeeded:
                          description: Whether all hooks have succeeded.
                          type: boolean
                      type: object
                    intervalMillis:
                      description: How often the object is compared in full, in milliseconds.
                      format: int64
                      type: integer
                    live:
                      description: The object as last seen.
                      properties:
                        adopted:
                          description: Whether the object existed before the Composition wanted it. This is kept in case it loses its marks.
                          type: boolean
                        awaited:
                          description: Whether it was already terminating when it was applied, so that it has to be created again.
                          type: boolean
                        drifted:
                          description: Whether it has drifted and was left so.
                          type: boolean
                        failed:
                          description: Whether it has failed permanently, as a Job does.
                          type: boolean
                        fields:
                          description: A digest of the fields that Rondo's field manager holds.
                          type: string
                        gone:
                          description: Whether it has been removed and was left so.
                          type: boolean
                        mark:
                          description: Its `rondo.dev/hash` mark; absent if the Composition does not own it.
                          type: string
                        resourceVersion:
                          description: Its resourceVersion. An older view of the object says nothing about drift.
                          type: string
                        uid:
                          description: Its UID.
                          type: string
                      type: object
                    monitored:
                      description: "The object's live health, from when it is ready under `rondo.dev/health: auto`."
                      properties:
                        healthyVersion:
                          description: A resourceVersion at which the object is known to have been healthy.
                          type: string
                        outage:
                          description: Why the object is down; absent if it is not.
                          type: string
                      type: object
                    part:
                      description: Under `--resource-filter`, a digest of the filter of the part that looks after the object.
                      type: string
                    patched:
                      description: A digest of the operations that a Patch has applied.
                      type: string
                    ready:
                      description: When it became ready.
                      format: date-time
                      type: string
                    reconciled:
                      description: Whether it has been applied or, if it is to be pruned, its deletion has begun.
                      type: boolean
                    reconciliationError:
                      description: Why it could not be applied or deleted.
                      type: string
                    synthesis:
                      description: The synthesis that this describes, if the entry is looked at afresh for each one.
                      type: string
                    waiting:
                      description: What it waits for.
                      type: string
                  type: object
                type: array
            type: object
            x-kubernetes-map-type: atomic
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: symphonies.eno.azure.io
spec:
  group: eno.azure.io
  names:
    kind: Symphony
    listKind: SymphonyList
    plural: symphonies
    singular: symphony
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        description: A group of Compositions that share bindings.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The desired state.
            properties:
              bindings:
                description: Bindings that every Composition gets.
                items:
                  description: Fills one ref of the Synthesizer with an object.
                  properties:
                    key:
                      description: The key of the ref.
                      type: string
                    resource:
                      description: The object.
                      properties:
                        name:
                          description: The object's name.
                          type: string
                        namespace:
                          description: The object's namespace; the Composition's by default.
                          type: string
                      required:
                      - name
                      type: object
                  required:
                  - key
                  - resource
                  type: object
                type: array
              synthesisEnv:
                description: Environment variables that every Composition gets.
                items:
                  description: An environment variable.
                  properties:
                    name:
                      description: Its name.
                      maxLength: 100
                      type: string
                    value:
                      description: Its value.
                      type: string
                  required:
                  - name
                  type: object
                maxItems: 50
                type: array
              variations:
                description: One variation for each Composition.
                items:
                  description: One Composition of a Symphony.
                  properties:
                    annotations:
                      additionalProperties:
                        type: string
                      description: Annotations to set on it. An empty value removes one.
                      type: object
                    bindings:
                      description: Bindings that add to the Symphony's or replace them.
                      items:
                        description: Fills one ref of the Synthesizer with an object.
                        properties:
                          key:
                            description: The key of the ref.
                            type: string
                          resource:
                            description: The object.
                            properties:
                              name:
                                description: The object's name.
                                type: string
                              namespace:
                                description: The object's namespace; the Composition's by default.
                                type: string
                            required:
                            - name
                            type: object
                        required:
                        - key
                        - resource
                        type: object
                      type: array
                    dependsOn:
                      description: Variations that must be ready first.
                      items:
                        description: Another variation of the same Symphony.
                        properties:
                          synthesizer:
                            description: The name of its Synthesizer.
                            type: string
                        type: object
                      maxItems: 50
                      type: array
                    labels:
                      additionalProperties:
                        type: string
                      description: Labels to set on it. An empty value removes one.
                      type: object
                    optional:
                      description: Leaves it out of the Symphony's status.
                      type: boolean
                    synthesisEnv:
                      description: Environment variables that add to the Symphony's or replace them.
                      items:
                        description: An environment variable.
                        properties:
                          name:
                            description: Its name.
                            maxLength: 100
                            type: string
                          value:
                            description: Its value.
                            type: string
                        required:
                        - name
                        type: object
                      maxItems: 25
                      type: array
                    synthesizer:
                      description: Its Synthesizer, which also identifies the variation.
                      properties:
                        labelSelector:
                          description: Used when there is no name. It must match exactly one Synthesizer.
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              type: object
                          type: object
                        name:
                          description: The Synthesizer's name.
                          type: string
                        revision:
                          description: Pins the Composition to this revision, so that rollouts pass it by.
                          format: int64
                          minimum: 1
                          type: integer
                      type: object
                      x-kubernetes-validations:
                      - message: at least one of name or labelSelector must be set
                        rule: has(self.name) || has(self.labelSelector)
                  type: object
                type: array
            type: object
          status:
            description: What Rondo has observed and done.
            properties:
              error:
                description: Why some variation has no up-to-date Composition.
                type: string
              observedGeneration:
                description: The generation that this describes.
                format: int64
                type: integer
              ready:
                description: When the last Composition became ready.
                format: date-time
                type: string
              reconciled:
                description: When the last Composition was reconciled.
                format: date-time
                type: string
              synthesized:
                description: When the last Composition was synthesized.
                format: date-time
                type: string
            type: object
            x-kubernetes-map-type: atomic
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: synthesizerrevisions.rondo.dev
spec:
  group: rondo.dev
  names:
    kind: SynthesizerRevision
    listKind: SynthesizerRevisionList
    plural: synthesizerrevisions
    singular: synthesizerrevision
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.synthesizer
      name: Synthesizer
      type: string
    - jsonPath: .spec.revision
      name: Revision
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: One version of a Synthesizer, named `SYNTHESIZER-N`. Only Rondo writes these.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The desired state.
            properties:
              generation:
                description: The generation that the Synthesizer had.
                format: int64
                type: integer
              revision:
                description: The revision's number.
                format: int64
                maximum: 1000000000
                minimum: 1
                type: integer
              source:
                description: The spec that the Synthesizer had, without `rollout`.
                properties:
                  api:
                    description: A kind of your own, whose objects are used in place of Compositions.
                    properties:
                      columns:
                        description: More columns for `kubectl get`.
                        items:
                          description: A column of `kubectl get`. It shows one output or one field.
                          properties:
                            jsonPath:
                              description: A path such as `.spec.size`.
                              type: string
                            name:
                              description: Its heading.
                              type: string
                            output:
                              description: The key of an output.
                              type: string
                          required:
                          - name
                          type: object
                        type: array
                      composition:
                        description: What each instance's Composition gets.
                        properties:
                          metadata:
                            description: Its labels and annotations.
                            properties:
                              annotations:
                                additionalProperties:
                                  type: string
                                description: The annotations.
                                type: object
                              labels:
                                additionalProperties:
                                  type: string
                                description: The labels.
                                type: object
                            type: object
                          spec:
                            description: Fields of its spec.
                            properties:
                              bindings:
                                description: The objects that fill the Synthesizer's refs.
                                items:
                                  description: Fills one ref of the Synthesizer with an object.
                                  properties:
                                    key:
                                      description: The key of the ref.
                                      type: string
                                    resource:
                                      description: The object.
                                      properties:
                                        name:
                                          description: The object's name.
                                          type: string
                                        namespace:
                                          description: The object's namespace; the Composition's by default.
                                          type: string
                                      required:
                                      - name
                                      type: object
                                  required:
                                  - key
                                  - resource
                                  type: object
                                type: array
                              dependsOn:
                                description: Compositions that must be ready first.
                                items:
                                  description: Another Composition.
                                  properties:
                                    name:
                                      description: Its name.
                                      type: string
                                    namespace:
                                      description: Its namespace; this Composition's by default.
                                      type: string
                                  type: object
                                maxItems: 50
                                type: array
                              serviceAccountName:
                                description: The ServiceAccount that is impersonated.
                                type: string
                              synthesisEnv:
                                description: Environment variables of the synthesis.
                                items:
                                  description: An environment variable.
                                  properties:
                                    name:
                                      description: Its name.
                                      maxLength: 100
                                      type: string
                                    value:
                                      description: Its value.
                                      type: string
                                  required:
                                  - name
                                  type: object
                                maxItems: 500
                                type: array
                              target:
                                description: The cluster that receives the objects. A Composition keeps the one that it was created with.
                                maxProperties: 1
                                minProperties: 1
                                properties:
                                  kubeconfigSecret:
                                    description: A Secret of this namespace that holds a kubeconfig.
                                    properties:
                                      key:
                                        description: The key. By default the first of `kubeconfig`, `value` and `value.yaml` that the Secret has.
                                        type: string
                                      name:
                                        description: The Secret's name.
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  manifestWork:
                                    description: A managed cluster of the Open Cluster Management hub that holds this Composition.
                                    properties:
                                      cluster:
                                        description: Its name, which is the hub's namespace for its ManifestWorks.
                                        maxLength: 63
                                        minLength: 1
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        type: string
                                    required:
                                    - cluster
                                    type: object
                                type: object
                            type: object
                        type: object
                      copyLabels:
                        description: The keys of the labels that pass from an instance to its Composition.
                        items:
                          type: string
                        type: array
                      group:
                        description: The API group, such as `platform.example.com`.
                        type: string
                      kind:
                        description: The kind, such as `WebApp`.
                        type: string
                      openAPIV3Schema:
                        description: Instead of `schema` and `types`, the schema of `spec` as a CRD has it.
                        type: object
                        x-kubernetes-map-type: atomic
                        x-kubernetes-preserve-unknown-fields: true
                      plural:
                        description: The name of its resource; by default the kind's plural in lower case.
                        type: string
                      schema:
                        description: The fields of `spec`, in SimpleSchema notation.
                        type: object
                        x-kubernetes-map-type: atomic
                        x-kubernetes-preserve-unknown-fields: true
                      shortNames:
                        description: Other names for kubectl.
                        items:
                          type: string
                        type: array
                      types:
                        description: Named types that `schema` can use.
                        type: object
                        x-kubernetes-map-type: atomic
                        x-kubernetes-preserve-unknown-fields: true
                      version:
                        description: The version; `v1` by default.
                        type: string
                    required:
                    - group
                    - kind
                    type: object
                  command:
                    default:
                    - synthesize
                    description: The program and its arguments.
                    items:
                      type: string
                    type: array
                  execTimeout:
                    default: 10s
                    description: Ignored, as in Eno, but it may not exceed `podTimeout`. The flag `--pod-timeout` limits a run.
                    type: string
                  generate:
                    description: Random values that each Composition gets once, and keeps.
                    items:
                      description: A random value.
                      properties:
                        key:
                          description: The name under which the function sees it.
                          maxLength: 63
                          pattern: ^[A-Za-z0-9_][-A-Za-z0-9_.]*$
                          type: string
                        length:
                          description: How many characters a password or a hex value has; 32 by default.
                          format: int64
                          maximum: 1024
                          minimum: 4
                          type: integer
                        type:
                          description: A `password` (the default) has letters and digits, `hex` has lower-case hex digits, and a `uuid` is of version 4.
                          enum:
                          - password
                          - hex
                          - uuid
                          type: string
                      required:
                      - key
                      type: object
                    maxItems: 100
                    type: array
                    x-kubernetes-list-map-keys:
                    - key
                    x-kubernetes-list-type: map
                  helm:
                    description: A Helm chart.
                    properties:
                      buildMetadata:
                        description: What follows the `+` in the version that the chart's templates see. Flux puts a digest there.
                        pattern: ^[0-9A-Za-z.-]*$
                        type: string
                      chart:
                        description: The chart's name in `repo`. Without that, an `oci://` reference or, in development, a folder.
                        minLength: 1
                        type: string
                      integers:
                        description: The paths of values that the chart gets as integers, as from `helm --set`, such as `limits.bytes` or `ports[0]`. Other numbers are floats, as from a file.
                        items:
                          type: string
                        type: array
                      repo:
                        description: The URL of a chart repository, or of an OCI registry's folder.
                        type: string
                      skipSchemaValidation:
                        description: Leaves the values unchecked by the chart's `values.schema.json`, which may refer to a URL that is out of reach.
                        type: boolean
                      values:
                        description: A Go template that yields the values as YAML.
                        type: string
                      version:
                        description: A version or a range of them; the latest by default.
                        type: string
                    required:
                    - chart
                    type: object
                  image:
                    description: A container image that holds the program.
                    type: string
                  isolation:
                    description: "Which runs may reuse a pod: those of any Composition (`shared`, the default), of one `namespace`, or none (`run`). A run whose author has set variables never shares a pod with another namespace."
                    enum:
                    - shared
                    - namespace
                    - run
                    type: string
                  lookups:
                    description: What the function may look up, besides the Composition's own namespace and objects.
                    items:
                      description: Objects that a function may look up.
                      properties:
                        group:
                          description: The API group; empty for the core group.
                          type: string
                        kind:
                          description: The kind.
                          type: string
                        namespace:
                          description: Only those of this namespace; by default those of any.
                          type: string
                      required:
                      - kind
                      type: object
                    type: array
                  outputs:
                    description: A Go template that yields a mapping, which becomes each Composition's `status.outputs`.
                    type: string
                  patches:
                    description: Changes to the function's output, in order.
                    items:
                      description: A change to some objects of an output.
                      properties:
                        patch:
                          description: A strategic merge patch, or a list of RFC 6902 operations, as YAML or JSON.
                          minLength: 1
                          type: string
                        target:
                          description: The objects to change; by default the one that the patch names.
                          properties:
                            annotationSelector:
                              description: A selector of the same form for annotations.
                              type: string
                            group:
                              description: A regular expression for the whole API group.
                              type: string
                            kind:
                              description: A regular expression for the whole kind.
                              type: string
                            labelSelector:
                              description: A selector as kubectl takes it, such as `tier=web,!legacy`.
                              type: string
                            name:
                              description: A regular expression for the whole name.
                              type: string
                            namespace:
                              description: A regular expression for the whole namespace. An object that names none is in the Composition's.
                              type: string
                            version:
                              description: A regular expression for the whole version, such as `v1`.
                              type: string
                          type: object
                      required:
                      - patch
                      type: object
                    type: array
                  podOverrides:
                    description: Settings of the pods that run the image.
                    properties:
                      affinity:
                        properties:
                          nodeAffinity:
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    preference:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchFields:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                      type: object
                                    weight:
                                      format: int32
                                      type: integer
                                  required:
                                  - preference
                                  - weight
                                  type: object
                                type: array
                              requiredDuringSchedulingIgnoredDuringExecution:
                                properties:
                                  nodeSelectorTerms:
                                    items:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchFields:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                      type: object
                                    type: array
                                required:
                                - nodeSelectorTerms
                                type: object
                            type: object
                          podAffinity:
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    podAffinityTerm:
                                      properties:
                                        labelSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        matchLabelKeys:
                                          items:
                                            type: string
                                          type: array
                                        mismatchLabelKeys:
                                          items:
                                            type: string
                                          type: array
                                        namespaceSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        namespaces:
                                          items:
                                            type: string
                                          type: array
                                        topologyKey:
                                          type: string
                                      required:
                                      - topologyKey
                                      type: object
                                    weight:
                                      format: int32
                                      type: integer
                                  required:
                                  - podAffinityTerm
                                  - weight
                                  type: object
                                type: array
                              requiredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                type: array
                            type: object
                          podAntiAffinity:
                            properties:
                              preferredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    podAffinityTerm:
                                      properties:
                                        labelSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        matchLabelKeys:
                                          items:
                                            type: string
                                          type: array
                                        mismatchLabelKeys:
                                          items:
                                            type: string
                                          type: array
                                        namespaceSelector:
                                          properties:
                                            matchExpressions:
                                              items:
                                                properties:
                                                  key:
                                                    type: string
                                                  operator:
                                                    type: string
                                                  values:
                                                    items:
                                                      type: string
                                                    type: array
                                                required:
                                                - key
                                                - operator
                                                type: object
                                              type: array
                                            matchLabels:
                                              additionalProperties:
                                                type: string
                                              type: object
                                          type: object
                                        namespaces:
                                          items:
                                            type: string
                                          type: array
                                        topologyKey:
                                          type: string
                                      required:
                                      - topologyKey
                                      type: object
                                    weight:
                                      format: int32
                                      type: integer
                                  required:
                                  - podAffinityTerm
                                  - weight
                                  type: object
                                type: array
                              requiredDuringSchedulingIgnoredDuringExecution:
                                items:
                                  properties:
                                    labelSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    matchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    mismatchLabelKeys:
                                      items:
                                        type: string
                                      type: array
                                    namespaceSelector:
                                      properties:
                                        matchExpressions:
                                          items:
                                            properties:
                                              key:
                                                type: string
                                              operator:
                                                type: string
                                              values:
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          type: object
                                      type: object
                                    namespaces:
                                      items:
                                        type: string
                                      type: array
                                    topologyKey:
                                      type: string
                                  required:
                                  - topologyKey
                                  type: object
                                type: array
                            type: object
                        type: object
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                      resources:
                        properties:
                          claims:
                            items:
                              properties:
                                name:
                                  type: string
                                request:
                                  type: string
                              required:
                              - name
                              type: object
                            type: array
                          limits:
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                            type: object
                          requests:
                            additionalProperties:
                              x-kubernetes-int-or-string: true
                            type: object
                        type: object
                    type: object
                  podTimeout:
                    default: 2m
                    description: Ignored, as in Eno.
                    type: string
                  refs:
                    description: The inputs.
                    items:
                      description: An input that a Synthesizer takes.
                      properties:
                        defer:
                          description: Rolls its changes out in batches, like a change to the Synthesizer.
                          type: boolean
                        key:
                          description: The name under which the function sees it.
                          type: string
                        optional:
                          default: false
                          description: Lets synthesis go on without it.
                          type: boolean
                        resource:
                          description: The input's kind, and optionally the object itself.
                          properties:
                            group:
                              description: The API group; empty for the core group.
                              type: string
                            kind:
                              description: The kind.
                              type: string
                            name:
                              description: Binds this object for every Composition, whatever their own bindings say.
                              type: string
                            namespace:
                              description: The named object's namespace, by default the Composition's. With `selector`, the one to search, by default all.
                              type: string
                            selector:
                              description: Makes the input the list of all objects with these labels.
                              properties:
                                matchExpressions:
                                  description: Further requirements.
                                  items:
                                    description: What one label has to be.
                                    properties:
                                      key:
                                        description: The label's key.
                                        minLength: 1
                                        type: string
                                      operator:
                                        description: How its value is tested.
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        description: The values, for `In` and `NotIn`.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                    x-kubernetes-validations:
                                    - message: In and NotIn need values, and Exists and DoesNotExist take none
                                      rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                  maxItems: 32
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: Labels that it must have.
                                  type: object
                              type: object
                            version:
                              description: The API version; the server's preferred one by default.
                              type: string
                          required:
                          - kind
                          type: object
                          x-kubernetes-validations:
                          - message: set at most one of name and selector
                            rule: "!has(self.selector) || !has(self.name) || self.name == ''"
                      required:
                      - key
                      - resource
                      type: object
                    type: array
                  rollout:
                    description: How changes reach the Compositions. Without it, any synthesis takes the newest revision.
                    properties:
                      cooldown:
                        description: How long a healthy batch is watched before the next begins; `--rollout-cooldown` by default.
                        pattern: ^(0|([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h)){1,4})$
                        type: string
                      maxFailures:
                        description: How many Compositions may fail, as a count or a percentage that is rounded down; none by default.
                        minimum: 0
                        pattern: ^(100|[0-9]{1,2})%$
                        x-kubernetes-int-or-string: true
                      onFailure:
                        description: "What happens when more fail: `Pause`, the default, or `Rollback`."
                        enum:
                        - Pause
                        - Rollback
                        type: string
                      progressDeadline:
                        description: A Composition that is not ready and healthy this long after its batch began has failed; 10m by default.
                        pattern: ^(0|([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h)){1,4})$
                        type: string
                      steps:
                        description: A Composition is in the first step that matches it. Those that none matches go last.
                        items:
                          description: Some Compositions, which get a change after those of earlier steps.
                          properties:
                            approval:
                              description: Whether it waits for `rondo rollout approve` before it begins.
                              type: boolean
                            maxBatch:
                              description: Its largest batch; `--rollout-max-batch` by default.
                              format: int64
                              maximum: 1000000
                              minimum: 1
                              type: integer
                            name:
                              description: Its name.
                              maxLength: 63
                              minLength: 1
                              pattern: ^[A-Za-z0-9]([-_.A-Za-z0-9]*[A-Za-z0-9])?$
                              type: string
                            selector:
                              description: The labels of its Compositions; by default it takes all that are left.
                              properties:
                                matchExpressions:
                                  description: Further requirements.
                                  items:
                                    description: What one label has to be.
                                    properties:
                                      key:
                                        description: The label's key.
                                        minLength: 1
                                        type: string
                                      operator:
                                        description: How its value is tested.
                                        enum:
                                        - In
                                        - NotIn
                                        - Exists
                                        - DoesNotExist
                                        type: string
                                      values:
                                        description: The values, for `In` and `NotIn`.
                                        items:
                                          type: string
                                        type: array
                                    required:
                                    - key
                                    - operator
                                    type: object
                                    x-kubernetes-validations:
                                    - message: In and NotIn need values, and Exists and DoesNotExist take none
                                      rule: (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) > 0)
                                  maxItems: 32
                                  type: array
                                matchLabels:
                                  additionalProperties:
                                    type: string
                                  description: Labels that it must have.
                                  type: object
                              type: object
                            soak:
                              description: How long they all have to stay healthy before the next step begins.
                              pattern: ^(0|([0-9]{1,6}(\.[0-9]+)?(ms|s|m|h)){1,4})$
                              type: string
                          required:
                          - name
                          type: object
                        maxItems: 32
                        type: array
                        x-kubernetes-list-map-keys:
                        - name
                        x-kubernetes-list-type: map
                    type: object
                  template:
                    description: A Go template that yields a YAML stream. Set at most one of `template`, `helm` and `image`.
                    type: string
                  writes:
                    description: What an instance may write, besides its own namespace and the Namespaces that it makes.
                    items:
                      description: Objects that an instance may write. In each field, `*` means any.
                      properties:
                        group:
                          description: The API group; empty for the core group.
                          type: string
                        kind:
                          description: The kind.
                          type: string
                        namespace:
                          description: The namespace; empty for a cluster-scoped kind.
                          type: string
                      required:
                      - kind
                      type: object
                    maxItems: 100
                    type: array
                type: object
                x-kubernetes-validations:
                - message: podTimeout must be greater than execTimeout
                  rule: duration(self.execTimeout) <= duration(self.podTimeout)
                - message: set at most one of template, helm and image
                  rule: "[has(self.template), has(self.helm), has(self.image)].filter(set, set).size() <= 1"
              synthesizer:
                description: The Synthesizer's name.
                type: string
              synthesizerUID:
                description: The UID that the Synthesizer had.
                type: string
            required:
            - revision
            - synthesizer
            type: object
            x-kubernetes-validations:
            - message: a revision is immutable
              rule: self == oldSelf
          status:
            description: What Rondo has observed and done.
            type: object
            x-kubernetes-map-type: atomic
        type: object
    served: true
    storage: true
    subresources:
      status: {}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: inputsnapshots.rondo.dev
spec:
  group: rondo.dev
  names:
    kind: InputSnapshot
    listKind: InputSnapshotList
    plural: inputsnapshots
    singular: inputsnapshot
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.synthesizer
      name: Synthesizer
      type: string
    - jsonPath: .spec.input.kind
      name: Kind
      type: string
    - jsonPath: .spec.input.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.input.name
      name: Input
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: One version of a deferred input under `spec.rollout`, named `SYNTHESIZER-N`. Only Rondo writes these.
        properties:
          apiVersion:
            type: string
          kind:
            type: string
          metadata:
            type: object
          spec:
            description: The desired state.
            properties:
              content:
                description: The input as JSON, compressed with zstd, perhaps sealed, and in base64.
                type: string
              first:
                description: Whether the input had no snapshot before. Such a snapshot is no change, and needs no rollout.
                type: boolean
              input:
                description: What was copied.
                properties:
                  apiVersion:
                    description: The API group and version. It ends in a slash if the ref names no version.
                    type: string
                  kind:
                    description: The kind.
                    type: string
                  name:
                    description: The object's name; absent for a selector.
                    type: string
                  namespace:
                    description: The namespace, if there is one.
                    type: string
                  selector:
                    description: The selector, as kubectl takes it.
                    type: string
                type: object
              key:
                description: The key of the ref that led to the input.
                type: string
              keyID:
                description: The key that sealed the content, if the input is a Secret.
                type: string
              number:
                description: The snapshot's number, which counts the snapshots of all of the Synthesizer's inputs.
                format: int64
                maximum: 1000000000
                minimum: 1
                type: integer
              synthesizer:
                description: The Synthesizer's name.
                type: string
              synthesizerUID:
                description: The UID that the Synthesizer had.
                type: string
              version:
                description: The version that was copied; absent if the input did not exist.
                properties:
                  compositionGeneration:
                    description: Its `eno.azure.io/composition-generation` annotation.
                    format: int64
                    type: integer
                  ignoreSideEffects:
                    description: Its `eno.azure.io/ignore-side-effects` annotation.
                    type: boolean
                  key:
                    description: The key of the ref.
                    type: string
                  resourceVersion:
                    description: The object's resourceVersion.
                    type: string
                  revision:
                    description: Its `eno.azure.io/revision` annotation.
                    format: int64
                    type: integer
                  synthesizerGeneration:
                    description: Its `eno.azure.io/synthesizer-generation` annotation.
                    format: int64
                    type: integer
                  uid:
                    description: The object's UID.
                    type: string
                type: object
            required:
            - number
            - synthesizer
            type: object
            x-kubernetes-validations:
            - message: a snapshot is immutable
              rule: self == oldSelf
          status:
            description: What Rondo has observed and done.
            type: object
            x-kubernetes-map-type: atomic
        type: object
    served: true
    storage: true
    subresources:
      status: {}
