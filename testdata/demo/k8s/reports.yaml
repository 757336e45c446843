# Fault: the selector and the affinity name different zones.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: reports
  namespace: shop
spec:
  replicas: 1
  selector:
    matchLabels:
      app: reports
  template:
    metadata:
      labels:
        app: reports
    spec:
      nodeSelector:
        topology.kubernetes.io/zone: eu-west-1a
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: topology.kubernetes.io/zone
                operator: In
                values: [eu-west-1b, eu-west-1c]
      containers:
      - name: reports
        image: registry.example.com/shop/reports:1.4.2
        resources:
          requests:
            cpu: 250m
            memory: 1Gi
