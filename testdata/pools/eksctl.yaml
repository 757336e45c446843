apiVersion: eksctl.io/v1alpha5
kind: ClusterConfig
metadata: {name: shop, region: eu-west-1}
managedNodeGroups:
- {name: general, instanceType: m6i.xlarge, minSize: 1, maxSize: 5}
- name: store
  instanceType: r6i.2xlarge
  minSize: 0
  maxSize: 2
  labels: {pool: store}
