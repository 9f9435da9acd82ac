apiVersion: v2
name: dials
version: 1.0.0
