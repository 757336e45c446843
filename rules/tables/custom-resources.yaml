# Custom resources that make pods. docs/extending.md describes the keys.

- group: argoproj.io
  kind: Rollout
  workloadRef: spec.workloadRef
  rolloutStrategy: spec.strategy
  pods:
  - {template: spec.template, replicas: spec.replicas}

- group: monitoring.coreos.com
  kind: Prometheus
  pods:
  - replicas: [spec.replicas, spec.shards]
    shards: &prometheus-shards {count: spec.shards, label: operator.prometheus.io/shard}
    containers: {path: spec.containers, main: prometheus}
    labels: spec.podMetadata.labels
    addedLabels:
      app.kubernetes.io/name: prometheus
      app.kubernetes.io/instance: "{name}"
      operator.prometheus.io/name: "{name}"
      prometheus: "{name}"
    fields: &prometheus-operator
      affinity: spec.affinity
      nodeSelector: spec.nodeSelector
      tolerations: spec.tolerations
      topologySpreadConstraints: spec.topologySpreadConstraints
      priorityClassName: spec.priorityClassName
      schedulerName: spec.schedulerName
      initContainers: spec.initContainers
      containers[0].resources: spec.resources

- group: monitoring.coreos.com
  kind: PrometheusAgent
  pods:
  - unless: {path: spec.mode, is: DaemonSet}
    replicas: [spec.replicas, spec.shards]
    shards: *prometheus-shards
    containers: {path: spec.containers, main: prometheus}
    labels: spec.podMetadata.labels
    addedLabels: &prometheus-agent
      app.kubernetes.io/name: prometheus-agent
      app.kubernetes.io/instance: "{name}"
      operator.prometheus.io/name: "{name}"
    fields: *prometheus-operator
  # As a DaemonSet it is checked as one pod, which some node must be able to run.
  - when: {path: spec.mode, is: DaemonSet}
    containers: {path: spec.containers, main: prometheus}
    labels: spec.podMetadata.labels
    addedLabels: *prometheus-agent
    fields: *prometheus-operator

- group: monitoring.coreos.com
  kind: Alertmanager
  pods:
  - replicas: spec.replicas
    containers: {path: spec.containers, main: alertmanager}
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
    containers: {path: spec.containers, main: thanos-ruler}
    labels: spec.podMetadata.labels
    addedLabels:
      app.kubernetes.io/name: thanos-ruler
      app.kubernetes.io/instance: "{name}"
    fields: *prometheus-operator

- group: keda.sh
  kind: ScaledJob
  pods:
  - template: spec.jobTargetRef.template
    replicas: {path: spec.jobTargetRef.parallelism, max: spec.jobTargetRef.completions}
    addedLabels: {scaledjob.keda.sh/name: "{name}"}
    batch: true

- group: ray.io
  kind: RayCluster
  suspendedWhen: &suspend {path: spec.suspend, is: true}
  pods:
  - part: head
    template: spec.headGroupSpec.template
    addedLabels: {ray.io/cluster: "{name}", ray.io/node-type: head}
  - each: spec.workerGroupSpecs
    name: groupName
    unless: &suspended-group {path: suspend, is: true}
    template: template
    replicas: &ray-workers [{path: replicas, default: 0, min: minReplicas, max: maxReplicas}, numOfHosts]
    addedLabels: {ray.io/cluster: "{name}", ray.io/node-type: worker, ray.io/group: "{item}"}

- group: ray.io
  kind: RayService
  pods:
  - {part: head, template: spec.rayClusterConfig.headGroupSpec.template}
  - each: spec.rayClusterConfig.workerGroupSpecs
    name: groupName
    unless: *suspended-group
    template: template
    replicas: *ray-workers
    addedLabels: &ray-group {ray.io/node-type: worker, ray.io/group: "{item}"}

- group: ray.io
  kind: RayJob
  suspendedWhen: *suspend
  pods:
  - {part: head, when: spec.rayClusterSpec, template: spec.rayClusterSpec.headGroupSpec.template, batch: true}
  # The job is submitted once its cluster is ready, which takes every worker.
  - each: spec.rayClusterSpec.workerGroupSpecs
    name: groupName
    unless: *suspended-group
    template: template
    replicas: *ray-workers
    addedLabels: *ray-group
    batch: true
    needsAllReplicas: true

- group: kafka.strimzi.io
  kind: Kafka
  pods:
  - unless: &node-pools {path: "metadata.annotations[strimzi.io/node-pools]", is: enabled}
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
  - when: *node-pools
    replicas: 0
    labels: spec.kafka.template.pod.metadata.labels
    fields: *kafka

- group: kafka.strimzi.io
  kind: KafkaNodePool
  inherits:
    kind: Kafka
    name: metadata.labels[strimzi.io/cluster]
    fields: {spec.template.pod: spec.kafka.template.pod, spec.resources: spec.kafka.resources}
  pods:
  - replicas: spec.replicas
    labels: spec.template.pod.metadata.labels
    addedLabels:
      strimzi.io/pool-name: "{name}"
      strimzi.io/kind: Kafka
      strimzi.io/component-type: kafka
      strimzi.io/cluster: "{metadata.labels[strimzi.io/cluster]}"
      strimzi.io/name: "{metadata.labels[strimzi.io/cluster]}-kafka"
      app.kubernetes.io/name: kafka
      app.kubernetes.io/instance: "{metadata.labels[strimzi.io/cluster]}"
    fields:
      affinity: spec.template.pod.affinity
      tolerations: spec.template.pod.tolerations
      topologySpreadConstraints: spec.template.pod.topologySpreadConstraints
      priorityClassName: spec.template.pod.priorityClassName
      schedulerName: spec.template.pod.schedulerName
      containers[0].resources: spec.resources

- group: postgresql.cnpg.io
  kind: Cluster
  suspendedWhen: {path: "metadata.annotations[cnpg.io/hibernation]", is: "on"}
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
    addedLabels:
      elasticsearch.k8s.elastic.co/cluster-name: "{name}"
      elasticsearch.k8s.elastic.co/statefulset-name: "{name}-es-{item}"
      common.k8s.elastic.co/type: elasticsearch

- group: jobset.x-k8s.io
  kind: JobSet
  suspendedWhen: *suspend
  pods:
  - each: spec.replicatedJobs
    name: name
    template: template.spec.template
    replicas: [replicas, {path: template.spec.parallelism, max: template.spec.completions}]
    shards: {count: replicas, label: jobset.sigs.k8s.io/job-index}
    addedLabels: {jobset.sigs.k8s.io/jobset-name: "{name}", jobset.sigs.k8s.io/replicatedjob-name: "{item}"}
    batch: true

- group: leaderworkerset.x-k8s.io
  kind: LeaderWorkerSet
  pods:
  # Leaders are told from workers where they have a template of their own, or each needs a domain to itself.
  - part: leader
    when: &leader-template spec.leaderWorkerTemplate.leaderTemplate
    template: *leader-template
    replicas: spec.replicas
    shards: &groups {count: spec.replicas, label: leaderworkerset.sigs.k8s.io/group-index}
    exclusiveTopology: &exclusive metadata.annotations[leaderworkerset.sigs.k8s.io/exclusive-topology]
    addedLabels: &leaders {leaderworkerset.sigs.k8s.io/name: "{name}", leaderworkerset.sigs.k8s.io/worker-index: "0"}
  - part: leader
    when: *exclusive
    unless: *leader-template
    template: &worker-template spec.leaderWorkerTemplate.workerTemplate
    replicas: spec.replicas
    shards: *groups
    exclusiveTopology: *exclusive
    addedLabels: *leaders
  # A group's size counts its leader.
  - part: worker
    when: *leader-template
    template: *worker-template
    replicas: &workers [spec.replicas, {path: spec.leaderWorkerTemplate.size, minus: 1}]
    shards: *groups
    addedLabels: &members {leaderworkerset.sigs.k8s.io/name: "{name}"}
  - part: worker
    when: *exclusive
    unless: *leader-template
    template: *worker-template
    replicas: *workers
    shards: *groups
    addedLabels: *members
  - unless: [*leader-template, *exclusive]
    template: *worker-template
    replicas: [spec.replicas, spec.leaderWorkerTemplate.size]
    shards: *groups
    addedLabels: *members
