apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: store
spec:
  replicas: 3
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
      nodeSelector:
        pool: db
      containers:
      - name: main
        image: example.com/app:1
        resources:
          requests:
            cpu: '2'
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: queue
spec:
  replicas: 2
  serviceName: queue
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: queue
  template:
    metadata:
      labels:
        app: queue
    spec:
      nodeSelector:
        pool: db
      containers:
      - name: main
        image: example.com/app:1
        resources:
          requests:
            cpu: '2'
