# Fault: a typo in a label value.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: search
  namespace: shop
spec:
  replicas: 3
  selector:
    matchLabels:
      app: search
  template:
    metadata:
      labels:
        app: search
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: disk
                operator: In
                values: [nmve]
      containers:
      - name: search
        image: registry.example.com/shop/search:1.4.2
        resources:
          requests:
            cpu: 2
            memory: 8Gi
