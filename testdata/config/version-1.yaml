# Every key of version 1 of the config. The tests copy it beside the demo.
version: 1
paths: [k8s]
nodes: nodes.json
namespace: shop
values: []
exclude: [k8s/reports.yaml]
failOn: never
baseline: baseline.json
rules:
  mixed-platform: off
  unpinned-toleration: error
ignore:
- workload: Deployment/ml/*
  file: k8s/**
  rules: [missing-toleration]
  reason: the gpu pool is being replaced
ignoreAnnotation: true
dedicatedTaints: [team]
nodePools:
- name: batch
  labels: {pool: batch, karpenter.sh/capacity-type: [spot, on-demand]}
  zones: [east-1a, east-1b]
  taints: ["team=batch:NoSchedule", {key: preemptible, effect: PreferNoSchedule}]
  allocatable: {cpu: 8, memory: 32Gi, pods: 110}
  maxNodes: 20
autoscaled: false
fixedNodes: true
admissionPlugins: [ExtendedResourceToleration]
schedulers: [bin-packer]
customResources:
- group: example.com
  kind: Worker
  pods:
  - {template: spec.template, replicas: spec.size}
policies:
- name: one-gateway
  match: workload.name == "gateway"
  require: workload.replicas == 1
  message: there is one gateway
  severity: warning
targets:
- name: prod
  autoscaled: true
