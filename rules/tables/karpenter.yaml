# What Karpenter's cloud providers can make, by the API group of a NodePool's `nodeClassRef`.
# A label written without a prefix is in that group. A `*` at either end of a name stands for any text.

# https://github.com/aws/karpenter-provider-aws, pkg/apis/v1/labels.go
- &aws
  group: karpenter.k8s.aws
  cloud: Aws
  # The labels that follow from the instance type, in instances/.
  instanceLabels:
    instance-accelerator-count: AcceleratorCount
    instance-accelerator-manufacturer: AcceleratorMaker
    instance-accelerator-name: AcceleratorModel
    instance-capability-flex: Flex
    instance-category: Category
    instance-cpu: Cpu
    instance-cpu-manufacturer: Processor
    instance-family: Family
    instance-generation: Generation
    instance-gpu-count: GpuCount
    instance-gpu-manufacturer: GpuMaker
    instance-gpu-name: GpuModel
    instance-hypervisor: Hypervisor
    instance-local-nvme: LocalDisk
    instance-memory: Memory
    instance-size: Size
  labels:
  - capacity-reservation-id
  - capacity-reservation-interruptible
  - capacity-reservation-type
  - instance-cpu-sustained-clock-speed-mhz
  - instance-ebs-bandwidth
  - instance-encryption-in-transit-supported
  - instance-gpu-memory
  - instance-network-bandwidth
  - instance-tenancy
  - nitro-sandbox
  - placement-group-id
  - placement-group-partition
  - topology.k8s.aws/*
  values:
    kubernetes.io/arch: [amd64, arm64]
    kubernetes.io/os: [linux, windows]
    karpenter.sh/capacity-type: [on-demand, spot, reserved]
  resources:
  - amd.com/gpu
  - aws.amazon.com/neuron*
  - eks.amazonaws.com/*
  - habana.ai/gaudi
  - nvidia.com/gpu
  - vpc.amazonaws.com/*
  instanceSizes: [nano, micro, small, medium, "*large", metal*]

# EKS Auto Mode: https://docs.aws.amazon.com/eks/latest/userguide/create-node-pool.html
- <<: *aws
  group: eks.amazonaws.com
  values:
    kubernetes.io/arch: [amd64, arm64]
    kubernetes.io/os: [linux]
    karpenter.sh/capacity-type: [on-demand, spot, reserved]
    eks.amazonaws.com/compute-type: [auto]

# AKS node auto-provisioning: https://github.com/Azure/karpenter-provider-azure, pkg/apis/v1beta1/labels.go
- group: karpenter.azure.com
  cloud: Azure
  instanceLabels: {sku-cpu: Cpu, sku-family: Category, sku-memory: Memory, sku-name: Name, sku-version: Generation}
  labels:
  - placement-scope
  - sku-gpu-count
  - sku-gpu-manufacturer
  - sku-gpu-name
  - sku-hyperv-generation
  - sku-networking-accelerated
  - sku-series
  - sku-storage-ephemeralos-maxsize
  - sku-storage-premium-capable
  - sku-storage-ultra-ssd
  - kubernetes.azure.com/*
  values:
    kubernetes.io/arch: [amd64, arm64]
    kubernetes.io/os: [linux, windows]
    karpenter.sh/capacity-type: [on-demand, spot]
  resources: [amd.com/gpu, nvidia.com/gpu]
