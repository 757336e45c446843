apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  replicas: ${REPLICAS}
  selector:
    matchLabels:
      app: api
  template:
    metadata:
      labels:
        app: api
    spec:
      nodeSelector:
        pool: ${POOL}
      containers:
      - name: main
        image: example.com/main:1
