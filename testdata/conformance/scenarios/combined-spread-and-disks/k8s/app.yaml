apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: store
spec:
  replicas: 4
  serviceName: store
  volumeClaimTemplates:
  - metadata:
      name: data
    spec:
      accessModes:
      - ReadWriteOnce
      storageClassName: local
      resources:
        requests:
          storage: 10Gi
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
