# Fault: no node has this old key, so nothing keeps the replicas apart.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cache
  namespace: shop
spec:
  replicas: 3
  selector:
    matchLabels:
      app: cache
  template:
    metadata:
      labels:
        app: cache
    spec:
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - topologyKey: failure-domain.beta.kubernetes.io/zone
            labelSelector:
              matchLabels:
                app: cache
      containers:
      - name: cache
        image: registry.example.com/shop/cache:1.4.2
        resources:
          requests:
            cpu: 500m
            memory: 4Gi
