apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: store
spec:
  replicas: 4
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
      topologySpreadConstraints:
      - maxSkew: 1
        whenUnsatisfiable: DoNotSchedule
        labelSelector:
          matchLabels:
            app: store
        topologyKey: topology.kubernetes.io/zone
      containers:
      - name: main
        image: example.com/app:1
        ports:
        - containerPort: 80
          hostPort: 80
