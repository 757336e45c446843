apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: train
spec:
  replicas: 3
  serviceName: train
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: train
  template:
    metadata:
      labels:
        app: train
    spec:
      containers:
      - name: main
        image: example.com/app:1
        resources:
          limits:
            nvidia.com/gpu: '1'
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: serve
spec:
  replicas: 2
  serviceName: serve
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: serve
  template:
    metadata:
      labels:
        app: serve
    spec:
      containers:
      - name: main
        image: example.com/app:1
        resources:
          limits:
            nvidia.com/gpu: '1'
