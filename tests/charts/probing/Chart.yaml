apiVersion: v2
name: probing
description: Looks up what sort of cluster it is in.
version: 1.0.0
