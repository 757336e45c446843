# Fault: tolerates the GPU nodes' taint, but nothing sends it there.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: notebook
  namespace: ml
spec:
  replicas: 1
  selector:
    matchLabels:
      app: notebook
  template:
    metadata:
      labels:
        app: notebook
    spec:
      tolerations:
      - key: dedicated
        value: gpu
        effect: NoSchedule
      containers:
      - name: notebook
        image: registry.example.com/ml/notebook:1.4.2
        resources:
          requests:
            cpu: 2
            memory: 8Gi
