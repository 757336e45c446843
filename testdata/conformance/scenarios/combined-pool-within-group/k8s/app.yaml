apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: store
spec:
  replicas: 2
  serviceName: store
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: store
  template:
    metadata:
      labels:
        app: store
        tier: heavy
    spec:
      nodeSelector:
        pool: db
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector:
              matchLabels:
                tier: heavy
            topologyKey: kubernetes.io/hostname
      containers:
      - name: main
        image: example.com/app:1
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: queue
spec:
  replicas: 1
  serviceName: queue
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: queue
  template:
    metadata:
      labels:
        app: queue
        tier: heavy
    spec:
      nodeSelector:
        pool: db
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector:
              matchLabels:
                tier: heavy
            topologyKey: kubernetes.io/hostname
      containers:
      - name: main
        image: example.com/app:1
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: web
spec:
  replicas: 1
  serviceName: web
  podManagementPolicy: Parallel
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
        tier: heavy
    spec:
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
            - matchExpressions:
              - key: pool
                operator: DoesNotExist
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
          - labelSelector:
              matchLabels:
                tier: heavy
            topologyKey: kubernetes.io/hostname
      containers:
      - name: main
        image: example.com/app:1
