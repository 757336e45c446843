apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: wiki
spec:
  replicas: 1
  serviceName: wiki
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: wiki
  template:
    metadata:
      labels:
        app: wiki
    spec:
      volumes:
      - name: data
        persistentVolumeClaim:
          claimName: data
      containers:
      - name: main
        image: example.com/app:1
