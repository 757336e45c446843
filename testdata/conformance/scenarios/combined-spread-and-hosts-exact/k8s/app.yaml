apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: store
spec:
  replicas: 5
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
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector:
              matchLabels:
                app: store
            topologyKey: kubernetes.io/hostname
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
