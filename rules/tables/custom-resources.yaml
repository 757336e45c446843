# Custom resources that make pods. docs/extending.md describes the keys.
# Above each operator's rows: its repository, the commit that they were read from, and where to look.

# argoproj/argo-rollouts 9f8d111d8: utils/replicaset
- group: argoproj.io
  kind: Rollout
  workloadRef: spec.workloadRef
  rolloutStrategy: spec.strategy
  pods:
  - {template: spec.template, verbatim: true, replicas: spec.replicas}

# argoproj/argo-workflows f016ad89eb: workflow/controller/workflowpod.go
- group: argoproj.io
  kind: Workflow
  suspendedWhen: &suspend {path: spec.suspend, is: true}
  pods:
  - &workflow-step
    within: spec
    each: templates
    name: name
    unless: [steps, dag, suspend, http, plugin, resource, data]
    podFields: [., $.templateDefaults, $]
    fields:
      priorityClassName: [priorityClassName, $.podPriorityClassName]
      containers[0].resources: [container.resources, script.resources]
    containers: {main: main, path: [containerSet.containers, sidecars]}
    labels: metadata.labels
    onDemand: true
    unseen: {because: "the calling template, a podSpecPatch or the controller's workflowDefaults may change the pod"}

- group: argoproj.io
  kind: WorkflowTemplate
  pods: [*workflow-step]

- group: argoproj.io
  kind: ClusterWorkflowTemplate
  pods: [*workflow-step]

- group: argoproj.io
  kind: CronWorkflow
  suspendedWhen: *suspend
  pods:
  - {<<: *workflow-step, within: spec.workflowSpec}

# prometheus-operator/prometheus-operator 6adcebc50: pkg/prometheus, pkg/alertmanager, pkg/thanos
- group: monitoring.coreos.com
  kind: Prometheus
  pods:
  - replicas: [spec.replicas, spec.shards]
    shards: &prometheus-shards {count: spec.shards, label: operator.prometheus.io/shard}
    podFields: spec
    fields: &resources
      containers[0].resources: spec.resources
    containers: {path: spec.containers, main: prometheus}
    labels: spec.podMetadata.labels
    addedLabels:
      app.kubernetes.io/name: prometheus
      app.kubernetes.io/instance: "{name}"
      app.kubernetes.io/managed-by: prometheus-operator
      operator.prometheus.io/name: "{name}"
      prometheus: "{name}"
    spreadSelector: &prometheus-spread {field: additionalLabelSelectors, perShard: OnShard}
    claims:
    - &prometheus-claim
      within: spec.storage
      when: volumeClaimTemplate
      unless: [emptyDir, ephemeral]
      spec: volumeClaimTemplate.spec
      id: volumeClaimTemplate.metadata.name
      name: ["{id}-prometheus-{name}-{ordinal}", "prometheus-{name}-db-prometheus-{name}-{ordinal}"]

- group: monitoring.coreos.com
  kind: PrometheusAgent
  pods:
  # As a DaemonSet it is checked as one pod, which some node must be able to run.
  - when: {path: spec.mode, is: DaemonSet}
    onDemand: true
    <<: &prometheus-agent
      podFields: spec
      fields: *resources
      containers: {path: spec.containers, main: prometheus}
      labels: spec.podMetadata.labels
      addedLabels:
        app.kubernetes.io/name: prometheus-agent
        app.kubernetes.io/instance: "{name}"
        app.kubernetes.io/managed-by: prometheus-operator
        operator.prometheus.io/name: "{name}"
      spreadSelector: *prometheus-spread
  - <<: *prometheus-agent
    unless: {path: spec.mode, is: DaemonSet}
    replicas: [spec.replicas, spec.shards]
    shards: *prometheus-shards
    claims:
    - <<: *prometheus-claim
      name: ["{id}-prom-agent-{name}-{ordinal}", "prom-agent-{name}-db-prom-agent-{name}-{ordinal}"]

- group: monitoring.coreos.com
  kind: Alertmanager
  pods:
  - replicas: spec.replicas
    podFields: spec
    fields: *resources
    defaultResources: &prometheus-memory {requests: {memory: 200Mi}, per: amount}
    containers: {path: spec.containers, main: alertmanager}
    labels: spec.podMetadata.labels
    addedLabels:
      app.kubernetes.io/name: alertmanager
      app.kubernetes.io/instance: "{name}"
      app.kubernetes.io/managed-by: prometheus-operator
      alertmanager: "{name}"
    claims:
    - <<: *prometheus-claim
      name: ["{id}-alertmanager-{name}-{ordinal}", "alertmanager-{name}-db-alertmanager-{name}-{ordinal}"]

- group: monitoring.coreos.com
  kind: ThanosRuler
  pods:
  - replicas: spec.replicas
    podFields: spec
    fields: *resources
    defaultResources: *prometheus-memory
    containers: {path: spec.containers, main: thanos-ruler}
    labels: spec.podMetadata.labels
    addedLabels:
      app.kubernetes.io/name: thanos-ruler
      app.kubernetes.io/instance: "{name}"
      app.kubernetes.io/managed-by: prometheus-operator
      thanos-ruler: "{name}"
    claims:
    - <<: *prometheus-claim
      name: ["{id}-thanos-ruler-{name}-{ordinal}", "thanos-ruler-{name}-data-thanos-ruler-{name}-{ordinal}"]

# kedacore/keda 8b4f083ca: pkg/scaling/executor/scale_jobs.go
- group: keda.sh
  kind: ScaledJob
  pods:
  - template: spec.jobTargetRef.template
    verbatim: true
    replicas: {path: spec.jobTargetRef.parallelism, max: spec.jobTargetRef.completions}
    addedLabels: {scaledjob.keda.sh/name: "{name}"}
    batch: true

# ray-project/kuberay feeaf72fa: ray-operator/controllers/ray
- group: ray.io
  kind: RayCluster
  suspendedWhen: *suspend
  managedElsewhereWhen: &other-ray {path: spec.managedBy, is: kueue.x-k8s.io/multikueue}
  pods:
  - part: head
    template: spec.headGroupSpec.template
    addedLabels: {ray.io/cluster: "{name}", ray.io/node-type: head, ray.io/is-ray-node: "yes"}
  - each: spec.workerGroupSpecs
    name: groupName
    unless: &suspended-group {path: suspend, is: true}
    template: template
    replicas: &ray-workers [{path: replicas, default: 0, min: minReplicas, max: maxReplicas}, numOfHosts]
    addedLabels: {ray.io/cluster: "{name}", ray.io/node-type: worker, ray.io/group: "{item}", ray.io/is-ray-node: "yes"}

- group: ray.io
  kind: RayService
  managedElsewhereWhen: *other-ray
  pods:
  - part: head
    template: spec.rayClusterConfig.headGroupSpec.template
    addedLabels: &ray-head {ray.io/node-type: head, ray.io/is-ray-node: "yes"}
  - each: spec.rayClusterConfig.workerGroupSpecs
    name: groupName
    unless: *suspended-group
    template: template
    replicas: *ray-workers
    addedLabels: &ray-group {ray.io/node-type: worker, ray.io/group: "{item}", ray.io/is-ray-node: "yes"}

- group: ray.io
  kind: RayJob
  suspendedWhen: *suspend
  managedElsewhereWhen: *other-ray
  pods:
  - part: head
    when: spec.rayClusterSpec
    template: spec.rayClusterSpec.headGroupSpec.template
    addedLabels: *ray-head
    batch: true
  - part: submitter
    when: spec.submitterPodTemplate
    unless: {path: spec.submissionMode, isNot: K8sJobMode}
    template: spec.submitterPodTemplate
    onDemand: true
  # The job is submitted once its cluster is ready, which takes every worker.
  - each: spec.rayClusterSpec.workerGroupSpecs
    name: groupName
    unless: *suspended-group
    template: template
    replicas: *ray-workers
    addedLabels: *ray-group
    batch: true
    needsAllReplicas: true

# strimzi/strimzi-kafka-operator 8541da1e33: cluster-operator/…/model, and Labels.java. ZooKeeper is in older releases.
- group: kafka.strimzi.io
  kind: Kafka
  pods:
  - unless: &node-pools {path: "metadata.annotations[strimzi.io/node-pools]", is: enabled}
    replicas: {path: spec.kafka.replicas, default: 0}
    <<: &kafka
      podFields: spec.kafka.template.pod
      fields:
        containers[0].resources: spec.kafka.resources
      labels: spec.kafka.template.pod.metadata.labels
    addedLabels:
      strimzi.io/cluster: "{name}"
      strimzi.io/name: "{name}-kafka"
      strimzi.io/kind: Kafka
      strimzi.io/component-type: kafka
      app.kubernetes.io/name: kafka
      app.kubernetes.io/instance: "{name}"
    claims:
    - &strimzi-claim
      within: spec.kafka.storage
      when: {path: type, is: persistent-claim}
      storageClassName: class
      size: size
      id: id
      name: "data-{name}-kafka-{ordinal}"
    - {<<: *strimzi-claim, each: volumes, name: "data-{id}-{name}-kafka-{ordinal}"}
  # Its node pools make the pods, and inherit these fields.
  - {<<: *kafka, when: *node-pools, replicas: 0}
  - part: zookeeper
    within: spec.zookeeper
    replicas: replicas
    <<: &strimzi-pod
      podFields: template.pod
      fields: &own-resources
        containers[0].resources: resources
      labels: template.pod.metadata.labels
    addedLabels: {strimzi.io/cluster: "{name}", strimzi.io/name: "{name}-zookeeper", strimzi.io/kind: Kafka}
  - <<: *strimzi-pod
    part: entity-operator
    within: spec.entityOperator
    containers: {main: topic-operator}
    fields:
      containers[0].resources: topicOperator.resources
      containers[1].resources: userOperator.resources
    addedLabels:
      strimzi.io/cluster: "{name}"
      strimzi.io/name: "{name}-entity-operator"
      strimzi.io/kind: Kafka
      strimzi.io/component-type: entity-operator
      app.kubernetes.io/name: entity-operator
      app.kubernetes.io/instance: "{name}"
  - <<: *strimzi-pod
    part: cruise-control
    within: spec.cruiseControl
    addedLabels:
      strimzi.io/cluster: "{name}"
      strimzi.io/name: "{name}-cruise-control"
      strimzi.io/kind: Kafka
      strimzi.io/component-type: cruise-control
      app.kubernetes.io/name: cruise-control
      app.kubernetes.io/instance: "{name}"
  - <<: *strimzi-pod
    part: kafka-exporter
    within: spec.kafkaExporter
    addedLabels:
      strimzi.io/cluster: "{name}"
      strimzi.io/name: "{name}-kafka-exporter"
      strimzi.io/kind: Kafka
      strimzi.io/component-type: kafka-exporter
      app.kubernetes.io/name: kafka-exporter
      app.kubernetes.io/instance: "{name}"

- group: kafka.strimzi.io
  kind: KafkaNodePool
  inherits:
    kind: Kafka
    name: metadata.labels[strimzi.io/cluster]
    fields: {spec.template.pod: spec.kafka.template.pod, spec.resources: spec.kafka.resources}
  pods:
  - <<: *strimzi-pod
    within: spec
    replicas: replicas
    addedLabels:
      strimzi.io/pool-name: "{name}"
      strimzi.io/kind: Kafka
      strimzi.io/component-type: kafka
      strimzi.io/cluster: "{metadata.labels[strimzi.io/cluster]}"
      strimzi.io/name: "{metadata.labels[strimzi.io/cluster]}-kafka"
      app.kubernetes.io/name: kafka
      app.kubernetes.io/instance: "{metadata.labels[strimzi.io/cluster]}"
    claims:
    - <<: *strimzi-claim
      within: storage
      name: "data-{metadata.labels[strimzi.io/cluster]}-{name}-{ordinal}"
    - <<: *strimzi-claim
      within: storage
      each: volumes
      name: "data-{id}-{metadata.labels[strimzi.io/cluster]}-{name}-{ordinal}"

- group: kafka.strimzi.io
  kind: KafkaConnect
  pods:
  - <<: *strimzi-pod
    within: spec
    replicas: {path: replicas, default: 3}
    addedLabels:
      strimzi.io/cluster: "{name}"
      strimzi.io/name: "{name}-connect"
      strimzi.io/kind: KafkaConnect
      strimzi.io/component-type: kafka-connect
      app.kubernetes.io/name: kafka-connect
      app.kubernetes.io/instance: "{name}"
  - {part: build, within: spec, when: build, podFields: template.buildPod, onDemand: true,
     fields: {"containers[0].resources": build.resources}}

- group: kafka.strimzi.io
  kind: KafkaMirrorMaker2
  pods:
  - <<: *strimzi-pod
    within: spec
    replicas: {path: replicas, default: 3}
    addedLabels:
      strimzi.io/cluster: "{name}"
      strimzi.io/name: "{name}-mirrormaker2"
      strimzi.io/kind: KafkaMirrorMaker2
      strimzi.io/component-type: kafka-mirror-maker-2
      app.kubernetes.io/name: kafka-mirror-maker-2
      app.kubernetes.io/instance: "{name}"

- group: kafka.strimzi.io
  kind: KafkaBridge
  pods:
  - <<: *strimzi-pod
    within: spec
    replicas: replicas
    addedLabels:
      strimzi.io/cluster: "{name}"
      strimzi.io/name: "{name}-bridge"
      strimzi.io/kind: KafkaBridge
      strimzi.io/component-type: kafka-bridge
      app.kubernetes.io/name: kafka-bridge
      app.kubernetes.io/instance: "{name}"

# cloudnative-pg/cloudnative-pg a95a534db: pkg/specs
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
    claims:
    - &postgres-claim
      within: spec.storage
      spec: pvcTemplate
      storageClassName: storageClass
      size: size
      name: "{name}-{ordinal}"
    - {<<: *postgres-claim, within: spec.walStorage, name: "{name}-{ordinal}-wal"}

- group: postgresql.cnpg.io
  kind: Pooler
  pods:
  - replicas: spec.instances
    template: spec.template
    containers: {main: pgbouncer}
    addedLabels: {cnpg.io/poolerName: "{name}"}

# elastic/cloud-on-k8s 7b93383d8: pkg/controller/elasticsearch/nodespec, pkg/controller/kibana
- group: elasticsearch.k8s.elastic.co
  kind: Elasticsearch
  pods:
  - each: spec.nodeSets
    name: name
    replicas: {path: count, default: 0}
    <<: &elastic-pod
      template: podTemplate
      fields: *own-resources
      defaultResources: {requests: {memory: 2Gi}, limits: {memory: 2Gi}}
    containers: {main: elasticsearch}
    addedLabels:
      elasticsearch.k8s.elastic.co/cluster-name: "{name}"
      elasticsearch.k8s.elastic.co/statefulset-name: "{name}-es-{item}"
      common.k8s.elastic.co/type: elasticsearch
    claims:
    - {each: volumeClaimTemplates, spec: spec, id: metadata.name, name: "{id}-{name}-es-{item}-{ordinal}"}
    - {unless: [volumeClaimTemplates, podTemplate.spec.volumes], name: "elasticsearch-data-{name}-es-{item}-{ordinal}"}

- group: kibana.k8s.elastic.co
  kind: Kibana
  pods:
  - <<: *elastic-pod
    within: spec
    replicas: {path: count, default: 0}
    containers: {main: kibana}
    addedLabels: {kibana.k8s.elastic.co/name: "{name}", common.k8s.elastic.co/type: kibana}

# kubernetes-sigs/jobset 08dfbdfd: api/jobset/v1alpha2
- group: jobset.x-k8s.io
  kind: JobSet
  suspendedWhen: *suspend
  managedElsewhereWhen: {path: spec.managedBy, isNot: jobset.sigs.k8s.io/jobset-controller}
  pods:
  - each: spec.replicatedJobs
    name: name
    template: template.spec.template
    verbatim: true
    replicas: [replicas, {path: template.spec.parallelism, max: template.spec.completions}]
    shards: {count: replicas, label: jobset.sigs.k8s.io/job-index}
    addedLabels: {jobset.sigs.k8s.io/jobset-name: "{name}", jobset.sigs.k8s.io/replicatedjob-name: "{item}"}
    batch: true

# kubernetes-sigs/lws 060ab4d: api/leaderworkerset/v1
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

# open-telemetry/opentelemetry-operator be8944414: internal/manifests
- group: opentelemetry.io
  kind: OpenTelemetryCollector
  pods:
  - unless: [{path: spec.mode, is: sidecar}, {path: spec.mode, is: daemonset}]
    replicas: {path: spec.replicas, min: spec.autoscaler.minReplicas}
    <<: &collector
      podFields: spec
      fields: *resources
      containers: {main: otc-container, path: spec.additionalContainers}
      addedLabels:
        <<: &opentelemetry-labels
          app.kubernetes.io/managed-by: opentelemetry-operator
          app.kubernetes.io/part-of: opentelemetry
          app.kubernetes.io/instance: "{metadata.namespace}.{name}"
        app.kubernetes.io/component: opentelemetry-collector
    labels: metadata.labels
    claims:
    - within: spec
      each: volumeClaimTemplates
      when: {path: $.mode, is: statefulset}
      spec: spec
      id: metadata.name
      name: "{id}-{name}-collector-{ordinal}"
  # As a DaemonSet it is checked as one pod, which some node must be able to run.
  - {<<: *collector, when: {path: spec.mode, is: daemonset}, onDemand: true}
  - part: targetallocator
    within: spec.targetAllocator
    when: {path: enabled, is: true}
    replicas: replicas
    podFields: .
    fields: *own-resources
    addedLabels: {<<: *opentelemetry-labels, app.kubernetes.io/component: opentelemetry-targetallocator}

# Its `resources` are those of init containers that it adds to other workloads' pods.
- {group: opentelemetry.io, kind: Instrumentation, pods: []}

# actions/actions-runner-controller 2ee6b3b8: apis, controllers/actions.github.com/resourcebuilder.go
- group: actions.github.com
  kind: AutoscalingRunnerSet
  pods:
  - template: spec.template
    replicas: {path: spec.minRunners, min: 1, max: spec.maxRunners}
    addedLabels: {actions.github.com/scale-set-name: "{name}"}
    onDemand: true
  - part: listener
    when: spec.listenerTemplate
    template: spec.listenerTemplate
    onDemand: true
    unseen: {because: "the listener runs in the controller's namespace"}

- group: actions.summerwind.dev
  kind: RunnerDeployment
  pods:
  - replicas: {path: spec.replicas, min: 1}
    podFields: spec.template.spec
    fields:
      containers[0].resources: spec.template.spec.resources
    containers: {main: runner, path: [spec.template.spec.containers, spec.template.spec.sidecarContainers]}
    labels: spec.template.metadata.labels
    addedLabels: {runner-deployment-name: "{name}"}
    onDemand: true

- group: actions.summerwind.dev
  kind: RunnerSet
  pods:
  - template: spec.template
    replicas: {path: spec.replicas, min: 1}
    addedLabels: {runnerset-name: "{name}"}
    onDemand: true

# knative/serving 98e5ef90aa: pkg/apis/autoscaling, pkg/reconciler/revision/resources
- group: serving.knative.dev
  kind: Service
  pods:
  - <<: &revision
      within: spec.template
      podFields: spec
      fields: {containers: spec.containers}
      labels: metadata.labels
      addedLabels: {serving.knative.dev/service: "{name}", serving.knative.dev/configuration: "{name}"}
    when: &stays-up
      path: &min-scale
      - metadata.annotations[autoscaling.knative.dev/min-scale]
      - metadata.annotations[autoscaling.knative.dev/minScale]
      isNot: 0
    replicas: {path: *min-scale}
  # A revision starts with one pod, and then scales to zero.
  - {<<: *revision, unless: *stays-up, onDemand: true}

# kubeflow/spark-operator 38082f33: api/v1beta2, internal/webhook, internal/scheduler/yunikorn/resourceusage
- group: sparkoperator.k8s.io
  kind: SparkApplication
  suspendedWhen: *suspend
  pods:
  - &spark-driver
    part: driver
    within: spec
    podFields: [driver, .]
    template: driver.template
    containers: {main: spark-kubernetes-driver, path: driver.sidecars}
    fields:
      schedulerName: [batchScheduler, driver.schedulerName]
      containers[0].resources.requests.cpu:
      - driver.coreRequest
      - sparkConf[spark.kubernetes.driver.request.cores]
      - driver.cores
      - sparkConf[spark.driver.cores]
    defaultResources: {requests: {cpu: 1}, per: resource}
    javaMemory:
      path: [driver.memory, "sparkConf[spark.driver.memory]"]
      default: 1g
      sparkOverhead:
        amount: [driver.memoryOverhead, "sparkConf[spark.driver.memoryOverhead]"]
        factor: ["sparkConf[spark.driver.memoryOverheadFactor]", memoryOverheadFactor]
    device: {name: driver.gpu.name, count: driver.gpu.quantity}
    labels: driver.labels
    addedLabels: {spark-role: driver, sparkoperator.k8s.io/app-name: "{name}"}
    batch: true
  - &spark-executor
    part: executor
    within: spec
    replicas:
      path: [executor.instances, "sparkConf[spark.executor.instances]", dynamicAllocation.initialExecutors]
      min: dynamicAllocation.minExecutors
    podFields: [executor, .]
    template: executor.template
    containers: {main: spark-kubernetes-executor, path: executor.sidecars}
    fields:
      schedulerName: [batchScheduler, executor.schedulerName]
      containers[0].resources.requests.cpu:
      - executor.coreRequest
      - sparkConf[spark.kubernetes.executor.request.cores]
      - executor.cores
      - sparkConf[spark.executor.cores]
    defaultResources: {requests: {cpu: 1}, per: resource}
    javaMemory:
      path: [executor.memory, "sparkConf[spark.executor.memory]"]
      default: 1g
      sparkOverhead:
        amount: [executor.memoryOverhead, "sparkConf[spark.executor.memoryOverhead]"]
        factor: ["sparkConf[spark.executor.memoryOverheadFactor]", memoryOverheadFactor]
    device: {name: executor.gpu.name, count: executor.gpu.quantity}
    labels: executor.labels
    addedLabels: {spark-role: executor, sparkoperator.k8s.io/app-name: "{name}"}
    batch: true

- group: sparkoperator.k8s.io
  kind: ScheduledSparkApplication
  suspendedWhen: *suspend
  pods:
  - {<<: *spark-driver, within: spec.template, addedLabels: {spark-role: driver}, onDemand: true}
  - {<<: *spark-executor, within: spec.template, addedLabels: {spark-role: executor}, onDemand: true}

# apache/flink-kubernetes-operator 6e9caeb4: FlinkConfigBuilder.java
- group: flink.apache.org
  kind: FlinkDeployment
  suspendedWhen: {path: spec.job.state, is: suspended}
  pods:
  - part: jobmanager
    within: spec
    replicas: jobManager.replicas
    template: [podTemplate, jobManager.podTemplate]
    containers: {main: flink-main-container}
    fields:
      containers[0].resources: jobManager.resources
      containers[0].resources.requests.cpu:
        [jobManager.resources.requests.cpu, jobManager.resources.limits.cpu, jobManager.resource.cpu]
    javaMemory:
      path: [jobManager.resources.requests.memory, jobManager.resources.limits.memory, jobManager.resource.memory]
    addedLabels: {app: "{name}", component: jobmanager}
  # Without `replicas`, their number follows from the job's parallelism, and one is checked.
  - part: taskmanager
    within: spec
    replicas: taskManager.replicas
    template: [podTemplate, taskManager.podTemplate]
    containers: {main: flink-main-container}
    fields:
      containers[0].resources: taskManager.resources
      containers[0].resources.requests.cpu:
        [taskManager.resources.requests.cpu, taskManager.resources.limits.cpu, taskManager.resource.cpu]
    javaMemory:
      path: [taskManager.resources.requests.memory, taskManager.resources.limits.memory, taskManager.resource.memory]
    addedLabels: {app: "{name}", component: taskmanager}

# kserve/kserve aaac4e294: pkg/apis/serving/v1beta1, config/configmap/inferenceservice.yaml
- group: serving.kserve.io
  kind: InferenceService
  suspendedWhen: {path: "metadata.annotations[serving.kserve.io/stop]", is: true}
  pods:
  - part: predictor
    within: spec.predictor
    <<: &kserve-component
      replicas: {path: minReplicas, min: 1}
      podFields: .
      containers: {main: kserve-container, path: containers}
      defaultResources: {requests: {cpu: 1, memory: 2Gi}, per: amount}
      labels: labels
      unseen: {because: "its ServingRuntime may add tolerations, and KServe's ConfigMap may set other default requests"}
    fields:
      containers[0].resources:
      - model.resources
      - huggingface.resources
      - lightgbm.resources
      - onnx.resources
      - paddle.resources
      - pmml.resources
      - pytorch.resources
      - sklearn.resources
      - tensorflow.resources
      - triton.resources
      - xgboost.resources
    addedLabels: {serving.kserve.io/inferenceservice: "{name}", component: predictor}
  - <<: *kserve-component
    part: worker
    within: spec.predictor.workerSpec
    containers: {main: worker-container, path: containers}
    onDemand: true
  - <<: *kserve-component
    part: transformer
    within: spec.transformer
    addedLabels: {serving.kserve.io/inferenceservice: "{name}", component: transformer}
  - <<: *kserve-component
    part: explainer
    within: spec.explainer
    addedLabels: {serving.kserve.io/inferenceservice: "{name}", component: explainer}

# These are parts of the pods of other resources.
- {group: serving.kserve.io, kind: ClusterStorageContainer, pods: []}
- {group: serving.kserve.io, kind: LLMInferenceServiceConfig, pods: []}

# VictoriaMetrics/operator d0d258c8: api/operator/v1beta1, docs/env.md
- group: operator.victoriametrics.com
  kind: VMSingle
  pods:
  - <<: &victoria-metrics
      within: spec
      replicas: {path: replicaCount, min: hpa.minReplicas}
      podFields: .
      fields: *own-resources
      labels: podMetadata.labels
    containers: {path: containers, main: vmsingle}
    defaultResources:
      <<: &victoria-defaults {per: resource, unless: {path: useDefaultResources, is: false}}
      requests: {cpu: 150m, memory: 500Mi}
      limits: {cpu: 1200m, memory: 1500Mi}
    addedLabels:
      <<: &victoria-labels
        app.kubernetes.io/instance: "{name}"
        app.kubernetes.io/component: monitoring
        managed-by: vm-operator
      app.kubernetes.io/name: vmsingle
    claims:
    - {within: storage, spec: ., name: "vmsingle-{name}"}

- group: operator.victoriametrics.com
  kind: VMCluster
  pods:
  - <<: *victoria-metrics
    part: vmstorage
    within: spec.vmstorage
    containers: {path: containers, main: vmstorage}
    defaultResources: {<<: *victoria-defaults, requests: {cpu: 250m, memory: 500Mi}, limits: {cpu: 1, memory: 1500Mi}}
    addedLabels: {<<: *victoria-labels, app.kubernetes.io/name: vmstorage}
    claims:
    - {<<: *prometheus-claim, within: storage, name: ["{id}-vmstorage-{name}-{ordinal}", "vmstorage-db-vmstorage-{name}-{ordinal}"]}
  - <<: *victoria-metrics
    part: vmselect
    within: spec.vmselect
    containers: {path: containers, main: vmselect}
    defaultResources: {<<: *victoria-defaults, requests: {cpu: 100m, memory: 500Mi}, limits: {cpu: 500m, memory: 1000Mi}}
    addedLabels: {<<: *victoria-labels, app.kubernetes.io/name: vmselect}
    claims:
    - {<<: *prometheus-claim, within: storage, name: ["{id}-vmselect-{name}-{ordinal}", "vmselect-cachedir-vmselect-{name}-{ordinal}"]}
  - <<: *victoria-metrics
    part: vminsert
    within: spec.vminsert
    containers: {path: containers, main: vminsert}
    defaultResources: {<<: *victoria-defaults, requests: {cpu: 150m, memory: 200Mi}, limits: {cpu: 500m, memory: 500Mi}}
    addedLabels: {<<: *victoria-labels, app.kubernetes.io/name: vminsert}

- group: operator.victoriametrics.com
  kind: VMAgent
  pods:
  - <<: *victoria-metrics
    unless: [shardCount, &victoria-daemon {path: daemonSetMode, is: true}]
    containers: &vmagent {path: containers, main: vmagent}
    defaultResources: &vmagent-defaults
      {<<: *victoria-defaults, requests: {cpu: 50m, memory: 200Mi}, limits: {cpu: 200m, memory: 500Mi}}
    addedLabels: &vmagent-labels {<<: *victoria-labels, app.kubernetes.io/name: vmagent}
  # The rules among a shard's pods hold a variable that the operator fills in, so they are left out.
  - <<: &vmagent-on-nodes
      within: spec
      fields:
        nodeSelector: nodeSelector
        affinity.nodeAffinity: affinity.nodeAffinity
        tolerations: tolerations
        priorityClassName: priorityClassName
        runtimeClassName: runtimeClassName
        schedulerName: schedulerName
        containers[0].resources: resources
      containers: *vmagent
      defaultResources: *vmagent-defaults
      addedLabels: *vmagent-labels
    when: shardCount
    unless: *victoria-daemon
    replicas: [replicaCount, {path: shardCount, min: 1}]
  - {<<: *vmagent-on-nodes, when: *victoria-daemon, onDemand: true}

- group: operator.victoriametrics.com
  kind: VMAlert
  pods:
  - <<: *victoria-metrics
    containers: {path: containers, main: vmalert}
    defaultResources: {<<: *victoria-defaults, requests: {cpu: 50m, memory: 200Mi}, limits: {cpu: 200m, memory: 500Mi}}
    addedLabels: {<<: *victoria-labels, app.kubernetes.io/name: vmalert}

- group: operator.victoriametrics.com
  kind: VMAlertmanager
  pods:
  - <<: *victoria-metrics
    containers: {path: containers, main: alertmanager}
    defaultResources: {<<: *victoria-defaults, requests: {cpu: 30m, memory: 56Mi}, limits: {cpu: 100m, memory: 256Mi}}
    addedLabels: {<<: *victoria-labels, app.kubernetes.io/name: vmalertmanager}

- group: operator.victoriametrics.com
  kind: VMAuth
  pods:
  - <<: *victoria-metrics
    containers: {path: containers, main: vmauth}
    defaultResources: {<<: *victoria-defaults, requests: {cpu: 50m, memory: 100Mi}, limits: {cpu: 200m, memory: 300Mi}}
    addedLabels: {<<: *victoria-labels, app.kubernetes.io/name: vmauth}

# rabbitmq/cluster-operator 06cda8e8: api/v1beta1, internal/resource/statefulset.go
- group: rabbitmq.com
  kind: RabbitmqCluster
  pods:
  - replicas: {path: [spec.override.statefulSet.spec.replicas, spec.replicas]}
    podFields: [spec.override.statefulSet.spec.template.spec, spec]
    fields: *resources
    containers: {main: rabbitmq, path: spec.override.statefulSet.spec.template.spec.containers}
    defaultResources: {requests: {cpu: 1, memory: 2Gi}, limits: {cpu: 2, memory: 2Gi}, unless: spec.resources}
    labels: spec.override.statefulSet.spec.template.metadata.labels
    addedLabels: {app.kubernetes.io/name: "{name}", app.kubernetes.io/component: rabbitmq, app.kubernetes.io/part-of: rabbitmq}
    claims:
    - within: spec
      unless:
      - override.statefulSet.spec.volumeClaimTemplates
      - {path: persistence.storage, is: 0}
      - {path: persistence.storage, is: 0Gi}
      storageClassName: persistence.storageClassName
      size: persistence.storage
      name: "persistence-{name}-server-{ordinal}"
    - each: spec.override.statefulSet.spec.volumeClaimTemplates
      spec: spec
      id: metadata.name
      name: "{id}-{name}-server-{ordinal}"

# kubevirt/kubevirt d923fdb815: pkg/virt-controller/services. The launcher's own overhead is left out.
- group: kubevirt.io
  kind: VirtualMachineInstance
  pods:
  - &launcher
    podFields: spec
    fields:
      nodeSelector[kubernetes.io/arch]: spec.architecture
      containers[0].resources.limits: spec.domain.resources.limits
      containers[0].resources.requests: spec.domain.resources.requests
      containers[0].resources.requests.memory:
      - spec.domain.resources.requests.memory
      - spec.domain.resources.limits.memory
      - spec.domain.memory.guest
    labels: metadata.labels
    addedLabels: {kubevirt.io: virt-launcher, vm.kubevirt.io/name: "{name}"}
    unseen:
      when: [spec.domain.memory.guest, spec.domain.memory.hugepages]
      because: "KubeVirt may overcommit the guest's memory, or take it from huge pages"

- group: kubevirt.io
  kind: VirtualMachine
  suspendedWhen:
  - {path: spec.running, is: false}
  - {path: spec.runStrategy, is: Halted}
  - {path: spec.runStrategy, is: Manual}
  pods:
  - {<<: *launcher, within: spec.template}

# These hold other objects, or settings for nodes, and make no pods of their own.
- {group: apiextensions.crossplane.io, kind: "*", pods: []}
- {group: capsule.clastix.io, kind: "*", pods: []}
