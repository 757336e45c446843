# Healthy: selects the dedicated nodes and tolerates their taint.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: postgres
  namespace: shop
spec:
  replicas: 3
  serviceName: postgres
  selector:
    matchLabels:
      app: postgres
  template:
    metadata:
      labels:
        app: postgres
    spec:
      nodeSelector:
        pool: db
      tolerations:
      - key: dedicated
        value: db
        effect: NoSchedule
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: topology.kubernetes.io/zone
            labelSelector:
              matchLabels:
                app: postgres
      containers:
      - name: postgres
        image: registry.example.com/shop/postgres:1.4.2
        resources:
          requests:
            cpu: 6
            memory: 48Gi
