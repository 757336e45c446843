apiVersion: v1
kind: LimitRange
metadata:
  name: limits
  namespace: default
spec:
  limits:
  - type: Container
    defaultRequest:
      cpu: '3'
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: store
spec:
  replicas: 2
  serviceName: store
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: store
  template:
    metadata:
      labels:
        app: store
    spec:
      initContainers:
      - name: init
        image: example.com/init:1
      containers:
      - name: main
        image: example.com/app:1
        resources:
          requests:
            cpu: 100m
