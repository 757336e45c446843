apiVersion: apps/v1
kind: StatefulSet
metadata: {name: db, namespace: shop}
spec:
  serviceName: db
  selector:
    matchLabels: {app: db}
  template:
    metadata:
      labels: {app: db}
    spec:
      nodeSelector: {pool: store}
      containers:
      - name: postgres
        image: postgres:17
        resources:
          requests: {cpu: 2, memory: 63Gi}
