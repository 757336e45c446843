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
      runtimeClassName: kata
      containers:
      - name: main
        image: example.com/app:1
        resources:
          requests:
            cpu: '2'
