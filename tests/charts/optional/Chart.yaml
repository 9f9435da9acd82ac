apiVersion: v2
name: optional
description: Has a subchart with a CRD that is off, and one that is on.
version: 1.0.0
dependencies:
  - {name: dials, version: 1.0.0, condition: dials.enabled}
  - {name: gauges, version: 1.0.0, condition: gauges.enabled}
