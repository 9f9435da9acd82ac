apiVersion: v2
name: failing
description: Has an upgrade hook that fails, after others that are to be cleaned up.
version: 1.0.0
annotations:
  comparison/upgrade-fails: "true"
