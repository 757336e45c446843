# One resource for each row of rules/tables/custom-resources.yaml that testdata/custom-resources.yaml lacks.
# Each of its pods selects a system that no node has, and a comment on that line names the workload.
---
apiVersion: argoproj.io/v1alpha1
kind: Workflow
metadata: {name: x, namespace: shop}
spec:
  templates: [{name: step, container: {image: x}}]
  nodeSelector: {kubernetes.io/os: gone}  # Workflow/x/step
---
apiVersion: argoproj.io/v1alpha1
kind: WorkflowTemplate
metadata: {name: x, namespace: shop}
spec:
  templates: [{name: step, container: {image: x}}]
  nodeSelector: {kubernetes.io/os: gone}  # WorkflowTemplate/x/step
---
apiVersion: argoproj.io/v1alpha1
kind: ClusterWorkflowTemplate
metadata: {name: x, namespace: shop}
spec:
  templates: [{name: step, container: {image: x}}]
  nodeSelector: {kubernetes.io/os: gone}  # ClusterWorkflowTemplate/x/step
---
apiVersion: argoproj.io/v1alpha1
kind: CronWorkflow
metadata: {name: x, namespace: shop}
spec:
  workflowSpec:
    templates: [{name: step, script: {image: x}}]
    nodeSelector: {kubernetes.io/os: gone}  # CronWorkflow/x/step
---
apiVersion: ray.io/v1
kind: RayJob
metadata: {name: x, namespace: shop}
spec:
  submitterPodTemplate:
    spec:
      containers: [{name: main, image: x}]
      nodeSelector: {kubernetes.io/os: gone}  # RayJob/x/submitter
---
apiVersion: kafka.strimzi.io/v1beta2
kind: Kafka
metadata: {name: x, namespace: shop}
spec:
  zookeeper:
    template:
      pod:
        affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [gone]}]}]}}}  # Kafka/x/zookeeper
  entityOperator:
    template:
      pod:
        affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [gone]}]}]}}}  # Kafka/x/entity-operator
  cruiseControl:
    template:
      pod:
        affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [gone]}]}]}}}  # Kafka/x/cruise-control
  kafkaExporter:
    template:
      pod:
        affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [gone]}]}]}}}  # Kafka/x/kafka-exporter
---
apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaConnect
metadata: {name: x, namespace: shop}
spec:
  build: {}
  template:
    pod:
      affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [gone]}]}]}}}  # KafkaConnect/x
    buildPod:
      affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [gone]}]}]}}}  # KafkaConnect/x/build
---
apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaMirrorMaker2
metadata: {name: x, namespace: shop}
spec:
  template:
    pod:
      affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [gone]}]}]}}}  # KafkaMirrorMaker2/x
---
apiVersion: kafka.strimzi.io/v1beta2
kind: KafkaBridge
metadata: {name: x, namespace: shop}
spec:
  template:
    pod:
      affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/os, operator: In, values: [gone]}]}]}}}  # KafkaBridge/x
---
apiVersion: postgresql.cnpg.io/v1
kind: Pooler
metadata: {name: x, namespace: shop}
spec:
  template:
    spec:
      containers: []
      nodeSelector: {kubernetes.io/os: gone}  # Pooler/x
---
apiVersion: kibana.k8s.elastic.co/v1
kind: Kibana
metadata: {name: x, namespace: shop}
spec:
  count: 1
  podTemplate:
    spec:
      nodeSelector: {kubernetes.io/os: gone}  # Kibana/x
---
apiVersion: opentelemetry.io/v1beta1
kind: OpenTelemetryCollector
metadata: {name: x, namespace: shop}
spec:
  mode: statefulset
  nodeSelector: {kubernetes.io/os: gone}  # OpenTelemetryCollector/x
  targetAllocator:
    enabled: true
    nodeSelector: {kubernetes.io/os: gone}  # OpenTelemetryCollector/x/targetallocator
---
apiVersion: actions.github.com/v1alpha1
kind: AutoscalingRunnerSet
metadata: {name: x, namespace: shop}
spec:
  minRunners: 0
  template:
    spec:
      containers: [{name: main, image: x}]
      nodeSelector: {kubernetes.io/os: gone}  # AutoscalingRunnerSet/x
  listenerTemplate:
    spec:
      containers: [{name: main, image: x}]
      nodeSelector: {kubernetes.io/os: gone}  # AutoscalingRunnerSet/x/listener
---
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerDeployment
metadata: {name: x, namespace: shop}
spec:
  template:
    spec:
      nodeSelector: {kubernetes.io/os: gone}  # RunnerDeployment/x
---
apiVersion: actions.summerwind.dev/v1alpha1
kind: RunnerSet
metadata: {name: x, namespace: shop}
spec:
  template:
    spec:
      nodeSelector: {kubernetes.io/os: gone}  # RunnerSet/x
---
apiVersion: serving.knative.dev/v1
kind: Service
metadata: {name: x, namespace: shop}
spec:
  template:
    spec:
      containerConcurrency: 10
      containers: [{image: x, ports: [{name: h2c}]}]
      nodeSelector: {kubernetes.io/os: gone}  # Service/x
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: SparkApplication
metadata: {name: x, namespace: shop}
spec:
  driver:
    nodeSelector: {kubernetes.io/os: gone}  # SparkApplication/x/driver
  executor:
    nodeSelector: {kubernetes.io/os: gone}  # SparkApplication/x/executor
---
apiVersion: sparkoperator.k8s.io/v1beta2
kind: ScheduledSparkApplication
metadata: {name: x, namespace: shop}
spec:
  template:
    driver:
      nodeSelector: {kubernetes.io/os: gone}  # ScheduledSparkApplication/x/driver
    executor:
      nodeSelector: {kubernetes.io/os: gone}  # ScheduledSparkApplication/x/executor
---
apiVersion: flink.apache.org/v1beta1
kind: FlinkDeployment
metadata: {name: x, namespace: shop}
spec:
  podTemplate:
    spec:
      nodeSelector: {kubernetes.io/os: gone}  # FlinkDeployment/x/jobmanager
  taskManager:
    podTemplate:
      spec:
        nodeSelector: {kubernetes.io/os: gone}  # FlinkDeployment/x/taskmanager
---
apiVersion: serving.kserve.io/v1beta1
kind: InferenceService
metadata: {name: x, namespace: shop}
spec:
  predictor:
    model: {}
    nodeSelector: {kubernetes.io/os: gone}  # InferenceService/x/predictor
    workerSpec:
      nodeSelector: {kubernetes.io/os: gone}  # InferenceService/x/worker
  transformer:
    nodeSelector: {kubernetes.io/os: gone}  # InferenceService/x/transformer
  explainer:
    nodeSelector: {kubernetes.io/os: gone}  # InferenceService/x/explainer
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMSingle
metadata: {name: x, namespace: shop}
spec:
  nodeSelector: {kubernetes.io/os: gone}  # VMSingle/x
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAgent
metadata: {name: x, namespace: shop}
spec:
  nodeSelector: {kubernetes.io/os: gone}  # VMAgent/x
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAlert
metadata: {name: x, namespace: shop}
spec:
  nodeSelector: {kubernetes.io/os: gone}  # VMAlert/x
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAlertmanager
metadata: {name: x, namespace: shop}
spec:
  nodeSelector: {kubernetes.io/os: gone}  # VMAlertmanager/x
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMAuth
metadata: {name: x, namespace: shop}
spec:
  nodeSelector: {kubernetes.io/os: gone}  # VMAuth/x
---
apiVersion: operator.victoriametrics.com/v1beta1
kind: VMCluster
metadata: {name: x, namespace: shop}
spec:
  vmstorage:
    nodeSelector: {kubernetes.io/os: gone}  # VMCluster/x/vmstorage
  vmselect:
    nodeSelector: {kubernetes.io/os: gone}  # VMCluster/x/vmselect
  vminsert:
    nodeSelector: {kubernetes.io/os: gone}  # VMCluster/x/vminsert
---
apiVersion: rabbitmq.com/v1beta1
kind: RabbitmqCluster
metadata: {name: x, namespace: shop}
spec:
  override:
    statefulSet:
      spec:
        template:
          spec:
            containers: []
            nodeSelector: {kubernetes.io/os: gone}  # RabbitmqCluster/x
---
apiVersion: kubevirt.io/v1
kind: VirtualMachineInstance
metadata: {name: x, namespace: shop}
spec:
  nodeSelector: {kubernetes.io/os: gone}  # VirtualMachineInstance/x
---
apiVersion: kubevirt.io/v1
kind: VirtualMachine
metadata: {name: x, namespace: shop}
spec:
  runStrategy: Always
  template:
    spec:
      nodeSelector: {kubernetes.io/os: gone}  # VirtualMachine/x
