apiVersion: v2
name: sloppy
description: Has mistakes that only server-side apply refuses.
version: 1.0.0
annotations:
  comparison/client-side: "true"
