apiVersion: v2
name: referring
description: Has a schema that only a proxy can fetch.
version: 1.0.0
