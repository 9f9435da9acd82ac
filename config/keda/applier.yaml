# Scales the applier on its backlog. It needs KEDA (https://keda.sh) in the cluster.
# For another stage, change the three mentions of the applier.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: rondo-applier
  namespace: rondo-system
spec:
  scaleTargetRef:
    name: rondo-applier
  # A stage creates its own consumer, so with no replica left nothing would show a backlog after NATS restarts.
  minReplicaCount: 1
  maxReplicaCount: 8
  triggers:
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: rondo-nats.rondo-system.svc:8222
        account: $G
        stream: RONDO_WORK
        consumer: applier
        # The messages, waiting or in hand, that call for one replica.
        lagThreshold: "100"
