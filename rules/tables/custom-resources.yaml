# Custom resources that make pods. docs/custom-resources.md describes the keys.

- group: argoproj.io
  kind: Rollout
  workloadRef: spec.workloadRef
  pods:
  - {template: spec.template, replicas: spec.replicas}

- group: monitoring.coreos.com
  kind: Prometheus
  pods:
  - replicas: [spec.replicas, spec.shards]
    labels: spec.podMetadata.labels
    addedLabels:
      app.kubernetes.io/name: prometheus
      app.kubernetes.io/instance: "{name}"
      prometheus: "{name}"
    fields: &prometheus-operator
      affinity: spec.affinity
      nodeSelector: spec.nodeSelector
      tolerations: spec.tolerations
      topologySpreadConstraints: spec.topologySpreadConstraints
      priorityClassName: spec.priorityClassName
      containers[0].resources: spec.resources

- group: monitoring.coreos.com
  kind: Alertmanager
  pods:
  - replicas: spec.replicas
    labels: spec.podMetadata.labels
    addedLabels:
      app.kubernetes.io/name: alertmanager
      app.kubernetes.io/instance: "{name}"
      alertmanager: "{name}"
    fields: *prometheus-operator

- group: monitoring.coreos.com
  kind: ThanosRuler
  pods:
  - replicas: spec.replicas
    labels: spec.podMetadata.labels
    addedLabels:
      app.kubernetes.io/name: thanos-ruler
      app.kubernetes.io/instance: "{name}"
    fields: *prometheus-operator

- group: ray.io
  kind: RayCluster
  pods:
  - {part: head, template: spec.headGroupSpec.template}
  - each: spec.workerGroupSpecs
    name: groupName
    template: template
    replicas: &ray-workers [{path: replicas, default: 0}, numOfHosts]

- group: ray.io
  kind: RayService
  pods:
  - {part: head, template: spec.rayClusterConfig.headGroupSpec.template}
  - {each: spec.rayClusterConfig.workerGroupSpecs, name: groupName, template: template, replicas: *ray-workers}

- group: ray.io
  kind: RayJob
  pods:
  - {part: head, when: spec.rayClusterSpec, template: spec.rayClusterSpec.headGroupSpec.template, batch: true}
  - each: spec.rayClusterSpec.workerGroupSpecs
    name: groupName
    template: template
    replicas: *ray-workers
    batch: true

- group: kafka.strimzi.io
  kind: Kafka
  pods:
  - unless: metadata.annotations[strimzi.io/node-pools]
    replicas: {path: spec.kafka.replicas, default: 0}
    labels: spec.kafka.template.pod.metadata.labels
    addedLabels: {strimzi.io/cluster: "{name}", strimzi.io/name: "{name}-kafka", strimzi.io/kind: Kafka}
    fields: &kafka
      affinity: spec.kafka.template.pod.affinity
      tolerations: spec.kafka.template.pod.tolerations
      topologySpreadConstraints: spec.kafka.template.pod.topologySpreadConstraints
      priorityClassName: spec.kafka.template.pod.priorityClassName
      schedulerName: spec.kafka.template.pod.schedulerName
      containers[0].resources: spec.kafka.resources
  # Its node pools make the pods, and inherit these fields.
  - when: metadata.annotations[strimzi.io/node-pools]
    replicas: 0
    labels: spec.kafka.template.pod.metadata.labels
    fields: *kafka

- group: kafka.strimzi.io
  kind: KafkaNodePool
  pods:
  - replicas: spec.replicas
    labels: spec.template.pod.metadata.labels
    addedLabels: {strimzi.io/pool-name: "{name}", strimzi.io/kind: Kafka}
    fields:
      affinity: spec.template.pod.affinity
      tolerations: spec.template.pod.tolerations
      topologySpreadConstraints: spec.template.pod.topologySpreadConstraints
      priorityClassName: spec.template.pod.priorityClassName
      schedulerName: spec.template.pod.schedulerName
      containers[0].resources: spec.resources

- group: postgresql.cnpg.io
  kind: Cluster
  pods:
  - replicas: spec.instances
    labels: spec.inheritedMetadata.labels
    addedLabels: {cnpg.io/cluster: "{name}", cnpg.io/podRole: instance}
    fields:
      nodeSelector: spec.affinity.nodeSelector
      tolerations: spec.affinity.tolerations
      affinity.nodeAffinity: spec.affinity.nodeAffinity
      affinity.podAffinity: spec.affinity.additionalPodAffinity
      affinity.podAntiAffinity: spec.affinity.additionalPodAntiAffinity
      topologySpreadConstraints: spec.topologySpreadConstraints
      priorityClassName: spec.priorityClassName
      schedulerName: spec.schedulerName
      containers[0].resources: spec.resources
    antiAffinity:
      enabled: spec.affinity.enablePodAntiAffinity
      strength: spec.affinity.podAntiAffinityType
      topologyKey: spec.affinity.topologyKey

- group: elasticsearch.k8s.elastic.co
  kind: Elasticsearch
  pods:
  - each: spec.nodeSets
    name: name
    template: podTemplate
    replicas: {path: count, default: 0}
    addedLabels: {elasticsearch.k8s.elastic.co/cluster-name: "{name}"}

- group: jobset.x-k8s.io
  kind: JobSet
  pods:
  - each: spec.replicatedJobs
    name: name
    template: template.spec.template
    replicas: [replicas, template.spec.parallelism]
    addedLabels: {jobset.sigs.k8s.io/jobset-name: "{name}"}
    batch: true

- group: leaderworkerset.x-k8s.io
  kind: LeaderWorkerSet
  pods:
  - part: leader
    when: spec.leaderWorkerTemplate.leaderTemplate
    template: spec.leaderWorkerTemplate.leaderTemplate
    replicas: spec.replicas
    addedLabels: &leader-worker-set {leaderworkerset.sigs.k8s.io/name: "{name}"}
  # A group's size counts its leader.
  - part: worker
    when: spec.leaderWorkerTemplate.leaderTemplate
    template: spec.leaderWorkerTemplate.workerTemplate
    replicas: [spec.replicas, {path: spec.leaderWorkerTemplate.size, minus: 1}]
    addedLabels: *leader-worker-set
  - unless: spec.leaderWorkerTemplate.leaderTemplate
    template: spec.leaderWorkerTemplate.workerTemplate
    replicas: [spec.replicas, spec.leaderWorkerTemplate.size]
    addedLabels: *leader-worker-set
