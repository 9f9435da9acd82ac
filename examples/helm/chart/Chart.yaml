apiVersion: v2
name: cache
description: A memcached server
version: 1.0.0
