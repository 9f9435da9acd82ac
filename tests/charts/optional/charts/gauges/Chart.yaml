apiVersion: v2
name: gauges
version: 1.0.0
