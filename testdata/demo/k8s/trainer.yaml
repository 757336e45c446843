# Fault: selects the GPU nodes, but does not tolerate their taint.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: trainer
  namespace: ml
spec:
  replicas: 2
  selector:
    matchLabels:
      app: trainer
  template:
    metadata:
      labels:
        app: trainer
    spec:
      nodeSelector:
        pool: gpu
      containers:
      - name: trainer
        image: registry.example.com/ml/trainer:1.4.2
        resources:
          requests:
            cpu: 8
            memory: 32Gi
          limits:
            nvidia.com/gpu: 2
