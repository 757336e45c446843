# Healthy: runs on every node.
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: node-exporter
  namespace: monitoring
spec:
  selector:
    matchLabels:
      app: node-exporter
  template:
    metadata:
      labels:
        app: node-exporter
    spec:
      tolerations:
      - operator: Exists
      containers:
      - name: node-exporter
        image: registry.example.com/monitoring/node-exporter:1.4.2
        resources:
          requests:
            cpu: 50m
            memory: 64Mi
