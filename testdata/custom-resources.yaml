# One of each kind in rules/tables/custom-resources.yaml, with only the fields that afflint reads.
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata: {name: web}
spec:
  replicas: 5
  template: {spec: {containers: [{name: main, image: app}]}}
---
apiVersion: monitoring.coreos.com/v1
kind: Prometheus
metadata: {name: main}
spec:
  replicas: 2
  shards: 3
  nodeSelector: {kubernetes.io/os: linux}
  resources: {requests: {memory: 400Mi}}
---
apiVersion: monitoring.coreos.com/v1
kind: Alertmanager
metadata: {name: main}
spec:
  replicas: 3
  affinity:
    podAntiAffinity:
      requiredDuringSchedulingIgnoredDuringExecution:
      - topologyKey: kubernetes.io/hostname
        labelSelector: {matchLabels: {app.kubernetes.io/managed-by: prometheus-operator, alertmanager: main}}
---
apiVersion: monitoring.coreos.com/v1
kind: ThanosRuler
metadata: {name: main}
spec:
  queryEndpoints: [query]
---
apiVersion: ray.io/v1
kind: RayCluster
metadata: {name: ray}
spec:
  headGroupSpec:
    template: {spec: {containers: [{name: main, image: app}]}}
  workerGroupSpecs:
  - groupName: tpu
    replicas: 2
    numOfHosts: 4
    template: {spec: {containers: [{name: main, image: app}]}}
---
apiVersion: ray.io/v1
kind: RayService
metadata: {name: ray}
spec:
  rayClusterConfig:
    headGroupSpec:
      template: {spec: {containers: [{name: main, image: app}]}}
    workerGroupSpecs:
    - groupName: idle
      template: {spec: {containers: [{name: main, image: app}]}}
---
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: ray}
spec:
  rayClusterSpec:
    headGroupSpec:
      template: {spec: {containers: [{name: main, image: app}]}}
---
apiVersion: kafka.strimzi.io/v1beta2
kind: Kafka
metadata: {name: events}
spec:
  kafka: {replicas: 3}
---
apiVersion: kafka.strimzi.io/v1beta2
kind: Kafka
metadata: {name: pooled, annotations: {strimzi.io/node-pools: enabled}}
spec:
  kafka: {replicas: 3}
---
apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaNodePool
metadata: {name: brokers}
spec:
  replicas: 2
---
apiVersion: postgresql.cnpg.io/v1
kind: Cluster
metadata: {name: db}
spec:
  instances: 3
  affinity: {podAntiAffinityType: required}
---
apiVersion: elasticsearch.k8s.elastic.co/v1
kind: Elasticsearch
metadata: {name: logs}
spec:
  nodeSets:
  - {name: master, count: 3}
  - name: data
    count: 2
    podTemplate: {spec: {containers: [{name: elasticsearch, resources: {limits: {memory: 2Gi}}}]}}
---
apiVersion: jobset.x-k8s.io/v1alpha2
kind: JobSet
metadata: {name: train}
spec:
  replicatedJobs:
  - name: workers
    replicas: 2
    template:
      spec:
        parallelism: 4
        template: {spec: {containers: [{name: main, image: app, resources: {requests: {cpu: 3}}}]}}
---
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata: {name: llm}
spec:
  replicas: 2
  leaderWorkerTemplate:
    size: 4
    leaderTemplate: {spec: {containers: [{name: main, image: app}]}}
    workerTemplate: {spec: {containers: [{name: main, image: app}]}}
---
apiVersion: leaderworkerset.x-k8s.io/v1
kind: LeaderWorkerSet
metadata: {name: alike}
spec:
  replicas: 2
  leaderWorkerTemplate:
    size: 3
    workerTemplate: {spec: {containers: [{name: main, image: app}]}}
