apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: proxy
spec:
  replicas: 2
  serviceName: proxy
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: proxy
  template:
    metadata:
      labels:
        app: proxy
    spec:
      containers:
      - name: main
        image: example.com/app:1
        ports:
        - containerPort: 443
          hostPort: 443
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: gateway
spec:
  replicas: 2
  serviceName: gateway
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: gateway
  template:
    metadata:
      labels:
        app: gateway
    spec:
      containers:
      - name: main
        image: example.com/app:1
        ports:
        - containerPort: 443
          hostPort: 443
