apiVersion: v2
name: queue
version: 1.0.0
dependencies:
- name: store
  version: 1.0.0
