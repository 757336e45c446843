# EC2's instance types in August 2026. README.md explains the fields.
# https://github.com/aws/karpenter-provider-aws: website/content/en/docs/reference/instance-types.md, and for prices
# pkg/providers/pricing/zz_generated.pricing_aws.go (us-east-1, on demand).

# EKS: https://github.com/aws/karpenter-provider-aws, pkg/providers/instancetype/types.go
node:
  kernel: {least: {percent: 1.5}, most: {percent: 3.4, plus: 320, atMostPercent: 7.5}}
  karpenterKernel: {percent: 7.5, plusOnArm: 64}
  cpu: {tiers: [[1000, 6], [1000, 1], [2000, 0.5]], percent: 0.25}
  memory:
  - {kubeReserved: {plus: 255, perPod: 11}, eviction: 100}
  disk: {usual: 20480, kubeReserved: {plus: 1024}}
  pods: {least: 110, usual: 110, most: 250}
  labels: [eks.amazonaws.com/*, alpha.eksctl.io/*, k8s.io/cloud-provider-aws, topology.k8s.aws/*, node-lifecycle]

# What a size has, unless its series says otherwise.
sizes:
  medium: {cpu: 1, pods: 8}
  micro: {cpu: 2, pods: 4}
  nano: {cpu: 2, pods: 4}
  small: {cpu: 2, pods: 11}
  large: {cpu: 2, pods: 29}
  xlarge: {cpu: 4, pods: 58}
  2xlarge: {cpu: 8, pods: 58}
  3xlarge: {cpu: 12, pods: 58}
  4xlarge: {cpu: 16, pods: 234}
  6xlarge: {cpu: 24, pods: 234}
  8xlarge: {cpu: 32, pods: 234}
  9xlarge: {cpu: 36, pods: 234}
  12xlarge: {cpu: 48, pods: 234}
  16xlarge: {cpu: 64, pods: 737}
  18xlarge: {cpu: 72, pods: 737}
  24xlarge: {cpu: 96, pods: 737}
  metal-24xl: {cpu: 96, pods: 737}
  32xlarge: {cpu: 128, pods: 737}
  48xlarge: {cpu: 192, pods: 1514}
  metal-48xl: {cpu: 192, pods: 1514}
  96xlarge: {cpu: 384, pods: 758}
  metal-96xl: {cpu: 384, pods: 758}
  112xlarge: {cpu: 448, pods: 737}
  224xlarge: {cpu: 896, pods: 394}

series:
- families:
  - {name: a1.*, memoryPerCpu: 2, price: 2.55, processor: aws}
  sizes: [medium, large, xlarge, 2xlarge, 4xlarge, metal]
  except: {metal: {cpu: 16, pods: 234}}

- families:
  - {name: c1.*, memoryPerCpu: 0.875, price: 6.5, processor: intel, xen: true}
  sizes: [medium, xlarge]
  except: {medium: {cpu: 2, memory: 1.699, pods: 12}, xlarge: {cpu: 8}}

- families:
  - {name: c3.*, memoryPerCpu: 1.875, price: 5.25, processor: intel, xen: true}
  sizes: [large, xlarge, 2xlarge, 4xlarge, 8xlarge]

- families:
  - {name: c4.*, memoryPerCpu: 1.875, price: 5, processor: intel, xen: true}
  sizes: [large, xlarge, 2xlarge, 4xlarge, 8xlarge]
  except: {8xlarge: {cpu: 36, memory: 60}}

- families:
  - {name: c5.*, memoryPerCpu: 2, price: 4.25, processor: intel}
  - {name: c5d.*, memoryPerCpu: 2, price: 4.8, processor: intel, localDisk: 25}
  sizes: [large, xlarge, 2xlarge, 4xlarge, 9xlarge, 12xlarge, 18xlarge, 24xlarge, metal]
  except: {metal: {cpu: 96, pods: 737}}

- families:
  - {name: c5a.*, memoryPerCpu: 2, price: 3.85, processor: amd}
  - {name: c5ad.*, memoryPerCpu: 2, price: 4.3, processor: amd, localDisk: 37}
  - {name: m5a.*, memoryPerCpu: 4, price: 4.3, processor: amd}
  - {name: m5ad.*, memoryPerCpu: 4, price: 5.15, processor: amd, localDisk: 37}
  - {name: r5a.*, memoryPerCpu: 8, price: 5.65, processor: amd}
  - {name: r5ad.*, memoryPerCpu: 8, price: 6.55, processor: amd, localDisk: 37}
  sizes: [large, xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge, 16xlarge, 24xlarge]

- families:
  - {name: c5n.*, memoryPerCpu: 2.625, price: 5.4, processor: intel}
  sizes: [large, xlarge, 2xlarge, 4xlarge, 9xlarge, 18xlarge, metal]
  except: {9xlarge: {memory: 96}, 18xlarge: {memory: 192}, metal: {cpu: 72, memory: 192, pods: 737}}

- families:
  - {name: c6a.*, memoryPerCpu: 2, price: 3.82, processor: amd}
  - {name: m6a.*, memoryPerCpu: 4, price: 4.32, processor: amd}
  - {name: r6a.*, memoryPerCpu: 8, price: 5.67, processor: amd}
  sizes: [large, xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge, 16xlarge, 24xlarge, 32xlarge, 48xlarge, metal]
  except: {48xlarge: {pods: 737}, metal: {cpu: 192, pods: 737}}

- families:
  - {name: c6g.*, memoryPerCpu: 2, price: 3.4, processor: aws}
  - {name: c6gd.*, memoryPerCpu: 2, price: 3.84, processor: aws, localDisk: 59}
  - {name: c7g.*, memoryPerCpu: 2, price: 3.62, processor: aws}
  - {name: c7gd.*, memoryPerCpu: 2, price: 4.54, processor: aws, localDisk: 59}
  - {name: c7gn.*, memoryPerCpu: 2, price: 6.24, processor: aws}
  - {name: m6g.*, memoryPerCpu: 4, price: 3.85, processor: aws}
  - {name: m6gd.*, memoryPerCpu: 4, price: 4.52, processor: aws, localDisk: 59}
  - {name: m7g.*, memoryPerCpu: 4, price: 4.08, processor: aws}
  - {name: m7gd.*, memoryPerCpu: 4, price: 5.34, processor: aws, localDisk: 59}
  - {name: r6g.*, memoryPerCpu: 8, price: 5.04, processor: aws}
  - {name: r6gd.*, memoryPerCpu: 8, price: 5.76, processor: aws, localDisk: 59}
  - {name: r7g.*, memoryPerCpu: 8, price: 5.36, processor: aws}
  - {name: r7gd.*, memoryPerCpu: 8, price: 6.8, processor: aws, localDisk: 59}
  - {name: x2gd.*, memoryPerCpu: 16, price: 8.35, processor: aws, localDisk: 59}
  sizes: [medium, large, xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge, 16xlarge, metal]
  except: {metal: {cpu: 64, pods: 737}}

- families:
  - {name: c6gn.*, memoryPerCpu: 2, price: 4.32, processor: aws}
  sizes: [medium, large, xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge, 16xlarge]

- families:
  - {name: c6i.*, memoryPerCpu: 2, price: 4.25, processor: intel}
  - {name: c6id.*, memoryPerCpu: 2, price: 5.04, processor: intel, localDisk: 59}
  - {name: m6i.*, memoryPerCpu: 4, price: 4.8, processor: intel}
  - {name: m6id.*, memoryPerCpu: 4, price: 5.93, processor: intel, localDisk: 59}
  - {name: r6i.*, memoryPerCpu: 8, price: 6.3, processor: intel}
  - {name: r6id.*, memoryPerCpu: 8, price: 7.56, processor: intel, localDisk: 59}
  sizes: [large, xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge, 16xlarge, 24xlarge, 32xlarge, metal]
  except: {metal: {cpu: 128, pods: 737}}

- families:
  - {name: c6in.*, memoryPerCpu: 2, price: 5.67, processor: intel}
  - {name: m6idn.*, memoryPerCpu: 4, price: 7.96, processor: intel, localDisk: 59}
  - {name: m6in.*, memoryPerCpu: 4, price: 6.96, processor: intel}
  - {name: r6idn.*, memoryPerCpu: 8, price: 9.77, processor: intel, localDisk: 59}
  - {name: r6in.*, memoryPerCpu: 8, price: 8.72, processor: intel}
  sizes: [large, xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge, 16xlarge, 24xlarge, 32xlarge, metal]
  except: {32xlarge: {pods: 394}, metal: {cpu: 128, pods: 394}}

- families:
  - {name: c7a.*, memoryPerCpu: 2, price: 5.13, processor: amd}
  - {name: m7a.*, memoryPerCpu: 4, price: 5.8, processor: amd}
  - {name: r7a.*, memoryPerCpu: 8, price: 7.61, processor: amd}
  sizes: [medium, large, xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge, 16xlarge, 24xlarge, 32xlarge, 48xlarge, metal-48xl]
  except: {48xlarge: {pods: 737}, metal-48xl: {pods: 737}}

- families:
  - {name: c7i.*, memoryPerCpu: 2, price: 4.46, processor: intel}
  - {name: i7i.*, memoryPerCpu: 8, price: 9.44, processor: intel, localDisk: 234}
  - {name: i8g.*, memoryPerCpu: 8, price: 8.58, processor: aws, localDisk: 234}
  - {name: m7i.*, memoryPerCpu: 4, price: 5.04, processor: intel}
  - {name: r7i.*, memoryPerCpu: 8, price: 6.62, processor: intel}
  sizes: [large, xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge, 16xlarge, 24xlarge, metal-24xl, 48xlarge, metal-48xl]
  except: {48xlarge: {pods: 737}, metal-48xl: {pods: 737}}

- families:
  - {name: c7i-flex.*, memoryPerCpu: 2, price: 4.24, processor: intel}
  - {name: m7i-flex.*, memoryPerCpu: 4, price: 4.79, processor: intel}
  sizes: [large, xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge, 16xlarge]

- families:
  - {name: c8a.*, memoryPerCpu: 2, price: 5.39, processor: amd}
  - {name: m8a.*, memoryPerCpu: 4, price: 6.09, processor: amd}
  - {name: r8a.*, memoryPerCpu: 8, price: 7.99, processor: amd}
  sizes: [medium, large, xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge, 16xlarge, 24xlarge, metal-24xl, 48xlarge, metal-48xl]
  except: {large: {pods: 59}, xlarge: {pods: 78}, 2xlarge: {pods: 158}, 4xlarge: {pods: 314}, 8xlarge: {pods: 392},
    12xlarge: {pods: 758}, 16xlarge: {pods: 1010}, 24xlarge: {pods: 1010}, metal-24xl: {pods: 1010}}

- families:
  - {name: c8g.*, memoryPerCpu: 2, price: 3.99, processor: aws}
  - {name: c8gd.*, memoryPerCpu: 2, price: 4.9, processor: aws, localDisk: 59}
  - {name: m8g.*, memoryPerCpu: 4, price: 4.49, processor: aws}
  - {name: m8gd.*, memoryPerCpu: 4, price: 5.77, processor: aws, localDisk: 59}
  - {name: r8g.*, memoryPerCpu: 8, price: 5.89, processor: aws}
  - {name: r8gd.*, memoryPerCpu: 8, price: 7.35, processor: aws, localDisk: 59}
  - {name: x8g.*, memoryPerCpu: 16, price: 9.77, processor: aws}
  sizes: [medium, large, xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge, 16xlarge, 24xlarge, metal-24xl, 48xlarge, metal-48xl]
  except: {48xlarge: {pods: 737}, metal-48xl: {pods: 737}}

- families:
  - {name: c8gb.*, memoryPerCpu: 2, price: 5.92, processor: aws}
  - {name: c8gn.*, memoryPerCpu: 2, price: 5.92, processor: aws}
  - {name: m8gb.*, memoryPerCpu: 4, price: 7.27, processor: aws}
  - {name: m8gn.*, memoryPerCpu: 4, price: 7.27, processor: aws}
  - {name: r8gb.*, memoryPerCpu: 8, price: 9.11, processor: aws}
  - {name: r8gn.*, memoryPerCpu: 8, price: 9.11, processor: aws}
  sizes: [medium, large, xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge, 16xlarge, 24xlarge, metal-24xl, 48xlarge, metal-48xl]
  except: {8xlarge: {pods: 292}, 12xlarge: {pods: 350}, 16xlarge: {pods: 786}, 24xlarge: {pods: 1178}, metal-24xl: {pods: 1178},
    48xlarge: {pods: 590}, metal-48xl: {pods: 590}}

- families:
  - {name: c8i.*, memoryPerCpu: 2, price: 4.69, processor: intel}
  - {name: c8id.*, memoryPerCpu: 2, price: 5.54, processor: intel, localDisk: 59}
  - {name: m8i.*, memoryPerCpu: 4, price: 5.29, processor: intel}
  - {name: m8id.*, memoryPerCpu: 4, price: 6.53, processor: intel, localDisk: 59}
  - {name: r8i.*, memoryPerCpu: 8, price: 6.95, processor: intel}
  - {name: r8id.*, memoryPerCpu: 8, price: 8.32, processor: intel, localDisk: 59}
  sizes: [large, xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge, 16xlarge, 24xlarge, 32xlarge, 48xlarge, metal-48xl, 96xlarge,
    metal-96xl]
  except: {large: {pods: 59}, xlarge: {pods: 118}, 2xlarge: {pods: 118}, 4xlarge: {pods: 394}, 8xlarge: {pods: 492},
    12xlarge: {pods: 590}, 16xlarge: {pods: 1010}, 24xlarge: {pods: 1010}, 32xlarge: {pods: 1514}, 96xlarge: {pods: 1514},
    metal-96xl: {pods: 1514}}

- families:
  - {name: c8i-flex.*, memoryPerCpu: 2, price: 4.45, processor: intel}
  - {name: m8i-flex.*, memoryPerCpu: 4, price: 5.03, processor: intel}
  - {name: r8i-flex.*, memoryPerCpu: 8, price: 6.6, processor: intel}
  sizes: [large, xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge, 16xlarge]
  except: {large: {pods: 59}, xlarge: {pods: 118}, 2xlarge: {pods: 118}, 4xlarge: {pods: 394}, 8xlarge: {pods: 492},
    12xlarge: {pods: 590}, 16xlarge: {pods: 1010}}

- families:
  - {name: c8ib.*, memoryPerCpu: 2, price: 6.8, processor: intel}
  - {name: c8in.*, memoryPerCpu: 2, price: 6.8, processor: intel}
  - {name: m8ib.*, memoryPerCpu: 4, price: 8.35, processor: intel}
  - {name: m8idb.*, memoryPerCpu: 4, price: 9.55, processor: intel, localDisk: 59}
  - {name: m8idn.*, memoryPerCpu: 4, price: 9.55, processor: intel, localDisk: 59}
  - {name: m8in.*, memoryPerCpu: 4, price: 8.35, processor: intel}
  - {name: r8ib.*, memoryPerCpu: 8, price: 10.46, processor: intel}
  - {name: r8idb.*, memoryPerCpu: 8, price: 11.72, processor: intel, localDisk: 59}
  - {name: r8idn.*, memoryPerCpu: 8, price: 11.72, processor: intel, localDisk: 59}
  - {name: r8in.*, memoryPerCpu: 8, price: 10.46, processor: intel}
  sizes: [large, xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge, 16xlarge, 24xlarge, 32xlarge, 48xlarge, metal-48xl, 96xlarge,
    metal-96xl]
  except: {large: {pods: 78}, xlarge: {pods: 118}, 2xlarge: {pods: 118}, 4xlarge: {pods: 394}, 8xlarge: {pods: 394},
    12xlarge: {pods: 590}, 16xlarge: {pods: 1010}, 24xlarge: {pods: 1010}, 32xlarge: {pods: 1010}}

- families:
  - {name: c8ine.*, memoryPerCpu: 2, price: 8.51, processor: intel}
  - {name: m8ine.*, memoryPerCpu: 4, price: 10.44, processor: intel}
  sizes: [large, xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge]
  except: {large: {pods: 78}, xlarge: {pods: 118}, 2xlarge: {pods: 118}, 4xlarge: {pods: 394}, 8xlarge: {pods: 394},
    12xlarge: {pods: 590}}

- families:
  - {name: c9g.*, memoryPerCpu: 2, price: 4.35, processor: aws}
  - {name: c9gd.*, memoryPerCpu: 2, price: 5.34, processor: aws, localDisk: 59}
  - {name: m9g.*, memoryPerCpu: 4, price: 4.89, processor: aws}
  - {name: m9gd.*, memoryPerCpu: 4, price: 6.29, processor: aws, localDisk: 59}
  sizes: [medium, large, xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge, 16xlarge, 24xlarge, 48xlarge, metal-48xl]
  except: {medium: {pods: 40}, large: {pods: 59}, xlarge: {pods: 118}, 2xlarge: {pods: 118}, 4xlarge: {pods: 394},
    8xlarge: {pods: 492}, 12xlarge: {pods: 590}, 16xlarge: {pods: 1010}, 24xlarge: {pods: 1514}}

- families:
  - {name: d2.*, memoryPerCpu: 7.625, price: 17.25, processor: intel, xen: true}
  sizes: [xlarge, 2xlarge, 4xlarge, 8xlarge]
  except: {8xlarge: {cpu: 36, memory: 244}}

- families:
  - {name: d3.*, memoryPerCpu: 8, price: 12.49, processor: intel, localDisk: 1485}
  sizes: [xlarge, 2xlarge, 4xlarge, 8xlarge]
  except: {xlarge: {pods: 10}, 2xlarge: {pods: 18}, 4xlarge: {pods: 38}, 8xlarge: {pods: 59}}

- families:
  - {name: d3en.*, memoryPerCpu: 4, price: 13.14, processor: intel, localDisk: 6990}
  sizes: [xlarge, 2xlarge, 4xlarge, 6xlarge, 8xlarge, 12xlarge]
  except: {xlarge: {pods: 10}, 2xlarge: {pods: 18}, 4xlarge: {pods: 38}, 6xlarge: {pods: 58}, 8xlarge: {pods: 78},
    12xlarge: {pods: 89}}

- families:
  - {name: dl2q.*, memoryPerCpu: 8, processor: intel, device: qualcomm/qualcomm-ai100, devices: 8}
  - {name: p3dn.*, memoryPerCpu: 8, price: 32.51, processor: intel, localDisk: 18, device: nvidia/v100, devices: 8}
  - {name: p4d.*, memoryPerCpu: 12, price: 22.87, processor: intel, localDisk: 83, device: nvidia/a100, devices: 8}
  - {name: p4de.*, memoryPerCpu: 12, price: 28.59, processor: intel, localDisk: 83, device: nvidia/a100, devices: 8}
  sizes: [24xlarge]

- families:
  - {name: f2.*, price: 8.25, processor: amd, localDisk: 39}
  sizes: [6xlarge, 12xlarge, 48xlarge]
  except: {6xlarge: {memory: 256}, 12xlarge: {memory: 512}, 48xlarge: {memory: 2048, pods: 737}}

- families:
  - {name: g4ad.*, memoryPerCpu: 4, price: 5.42, processor: amd, localDisk: 37, device: amd/radeon-pro-v520, devices: 1}
  sizes: [xlarge, 2xlarge, 4xlarge, 8xlarge, 16xlarge]
  except: {xlarge: {pods: 8}, 2xlarge: {pods: 8}, 4xlarge: {pods: 29}, 8xlarge: {pods: 58, devices: 2},
    16xlarge: {pods: 234, devices: 4}}

- families:
  - {name: g4dn.*, memoryPerCpu: 4, price: 8.15, processor: intel, localDisk: 14, device: nvidia/t4, devices: 1}
  sizes: [xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge, 16xlarge, metal]
  except: {xlarge: {pods: 29}, 2xlarge: {pods: 29}, 4xlarge: {pods: 29}, 8xlarge: {pods: 58}, 12xlarge: {devices: 4},
    16xlarge: {pods: 58}, metal: {cpu: 96, pods: 737, devices: 8}}

- families:
  - {name: g5.*, memoryPerCpu: 4, price: 10.15, processor: amd, localDisk: 28, device: nvidia/a10g, devices: 1}
  sizes: [xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge, 16xlarge, 24xlarge, 48xlarge]
  except: {12xlarge: {pods: 737, devices: 4}, 16xlarge: {pods: 234}, 24xlarge: {devices: 4}, 48xlarge: {pods: 345, devices: 8}}

- families:
  - {name: g5g.*, memoryPerCpu: 2, price: 5.17, processor: aws, device: nvidia/t4g, devices: 1}
  sizes: [xlarge, 2xlarge, 4xlarge, 8xlarge, 16xlarge, metal]
  except: {16xlarge: {devices: 2}, metal: {cpu: 64, pods: 737, devices: 2}}

- families:
  - {name: g6.*, memoryPerCpu: 4, price: 8.27, processor: amd, localDisk: 28, device: nvidia/l4, devices: 1}
  sizes: [xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge, 16xlarge, 24xlarge, 48xlarge]
  except: {12xlarge: {devices: 4}, 24xlarge: {devices: 4}, 48xlarge: {pods: 737, devices: 8}}

- families:
  - {name: g6e.*, memoryPerCpu: 8, price: 18.78, processor: amd, localDisk: 28, device: nvidia/l40s, devices: 1}
  sizes: [xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge, 16xlarge, 24xlarge, 48xlarge]
  except: {12xlarge: {pods: 292, devices: 4}, 24xlarge: {pods: 492, devices: 4}, 48xlarge: {pods: 492, devices: 8}}

- families:
  - {name: g6f.*, memoryPerCpu: 4, price: 10.1, processor: amd, localDisk: 25, device: nvidia/l4}
  sizes: [large, xlarge, 2xlarge, 4xlarge]
  except: {large: {pods: 20}}

- families:
  - {name: g7.*, memoryPerCpu: 4, price: 14.85, processor: intel, localDisk: 29, device: nvidia/rtx-pro-4500, devices: 1}
  sizes: [2xlarge, 4xlarge, 8xlarge, 12xlarge, 24xlarge, 48xlarge]
  except: {2xlarge: {pods: 254}, 4xlarge: {pods: 506}, 8xlarge: {pods: 632}, 12xlarge: {pods: 758, devices: 2},
    24xlarge: {pods: 1514, devices: 4}, 48xlarge: {pods: 758, devices: 8}}

- families:
  - {name: g7e.*, memoryPerCpu: 8, price: 17.26, processor: intel, localDisk: 59, device: nvidia/rtx-pro-server-6000, devices: 1}
  sizes: [2xlarge, 4xlarge, 8xlarge, 12xlarge, 24xlarge, 48xlarge]
  except: {2xlarge: {pods: 254}, 4xlarge: {pods: 506}, 8xlarge: {pods: 506}, 12xlarge: {memory: 512, pods: 632, devices: 2},
    24xlarge: {memory: 1024, pods: 632, devices: 4}, 48xlarge: {memory: 2048, pods: 632, devices: 8}}

- families:
  - {name: gr6.*, memoryPerCpu: 8, price: 9.62, processor: amd, localDisk: 28, device: nvidia/l4, devices: 1}
  sizes: [4xlarge, 8xlarge]

- families:
  - {name: gr6f.*, memoryPerCpu: 8, price: 6.66, processor: amd, localDisk: 28, device: nvidia/l4}
  sizes: [4xlarge]

- families:
  - {name: h1.*, memoryPerCpu: 4, price: 5.85, processor: intel, xen: true}
  sizes: [2xlarge, 4xlarge, 8xlarge, 16xlarge]
  except: {16xlarge: {pods: 394}}

- families:
  - {name: hpc6a.*, memoryPerCpu: 4, processor: amd}
  sizes: [48xlarge]
  except: {48xlarge: {cpu: 96, pods: 100}}

- families:
  - {name: hpc6id.*, memoryPerCpu: 16, processor: intel, localDisk: 237}
  sizes: [32xlarge]
  except: {32xlarge: {cpu: 64, pods: 51}}

- families:
  - {name: hpc7a.*, memoryPerCpu: 32, processor: amd}
  sizes: [12xlarge, 24xlarge, 48xlarge, 96xlarge]
  except: {12xlarge: {cpu: 24, pods: 100}, 24xlarge: {cpu: 48, memory: 768, pods: 100},
    48xlarge: {cpu: 96, memory: 768, pods: 100}, 96xlarge: {cpu: 192, memory: 768, pods: 100}}

- families:
  - {name: hpc7g.*, memoryPerCpu: 8, price: 5.26, processor: aws}
  sizes: [4xlarge, 8xlarge, 16xlarge]
  except: {4xlarge: {pods: 198}, 8xlarge: {memory: 128, pods: 198}, 16xlarge: {memory: 128, pods: 198}}

- families:
  - {name: hpc8a.*, memoryPerCpu: 4, processor: amd}
  sizes: [96xlarge]
  except: {96xlarge: {cpu: 192, pods: 100}}

- families:
  - {name: i2.*, memoryPerCpu: 7.625, price: 21.31, processor: intel, xen: true}
  sizes: [xlarge, 2xlarge, 4xlarge, 8xlarge]

- families:
  - {name: i3.*, memoryPerCpu: 7.625, price: 7.8, processor: intel, xen: true, localDisk: 237}
  - {name: i4g.*, memoryPerCpu: 8, price: 7.72, processor: aws, localDisk: 234}
  - {name: im4gn.*, memoryPerCpu: 4, price: 9.1, processor: aws, localDisk: 468}
  - {name: r4.*, memoryPerCpu: 7.625, price: 6.65, processor: intel, xen: true}
  sizes: [large, xlarge, 2xlarge, 4xlarge, 8xlarge, 16xlarge]

- families:
  - {name: i3en.*, memoryPerCpu: 8, price: 11.3, processor: intel, localDisk: 625}
  sizes: [large, xlarge, 2xlarge, 3xlarge, 6xlarge, 12xlarge, 24xlarge, metal]
  except: {metal: {cpu: 96, pods: 737}}

- families:
  - {name: i4i.*, memoryPerCpu: 8, price: 8.6, processor: intel, localDisk: 234}
  sizes: [large, xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge, 16xlarge, 24xlarge, 32xlarge, metal]
  except: {24xlarge: {pods: 437}, metal: {cpu: 128, pods: 737}}

- families:
  - {name: i7ie.*, memoryPerCpu: 8, price: 13, processor: intel, localDisk: 625}
  sizes: [large, xlarge, 2xlarge, 3xlarge, 6xlarge, 12xlarge, 18xlarge, 24xlarge, metal-24xl, 48xlarge, metal-48xl]
  except: {12xlarge: {pods: 394}, 48xlarge: {pods: 737}, metal-48xl: {pods: 737}}

- families:
  - {name: i8ge.*, memoryPerCpu: 8, price: 11.87, processor: aws, localDisk: 625}
  sizes: [large, xlarge, 2xlarge, 3xlarge, 6xlarge, 12xlarge, 18xlarge, 24xlarge, metal-24xl, 48xlarge, metal-48xl]
  except: {3xlarge: {pods: 176}, 6xlarge: {pods: 292}, 12xlarge: {pods: 350}, 18xlarge: {pods: 786}, 24xlarge: {pods: 786},
    metal-24xl: {pods: 786}, 48xlarge: {pods: 1178}, metal-48xl: {pods: 1178}}

- families:
  - {name: inf1.*, memoryPerCpu: 2, price: 4.92, processor: intel, device: aws/inferentia, devices: 1}
  sizes: [xlarge, 2xlarge, 6xlarge, 24xlarge]
  except: {xlarge: {pods: 38}, 2xlarge: {pods: 38}, 6xlarge: {devices: 4}, 24xlarge: {pods: 321, devices: 16}}

- families:
  - {name: inf2.*, memoryPerCpu: 4, price: 6.76, processor: amd, device: aws/inferentia2, devices: 1}
  sizes: [xlarge, 8xlarge, 24xlarge, 48xlarge]
  except: {24xlarge: {devices: 6}, 48xlarge: {pods: 737, devices: 12}}

- families:
  - {name: is4gen.*, memoryPerCpu: 6, price: 14.41, processor: aws, localDisk: 937}
  sizes: [medium, large, xlarge, 2xlarge, 4xlarge, 8xlarge]

- families:
  - {name: m1.*, memoryPerCpu: 3.75, price: 8.75, processor: intel, xen: true}
  sizes: [small, medium, large, xlarge]
  except: {small: {cpu: 1, memory: 1.699, pods: 8}, medium: {memory: 3.699, pods: 12}}

- families:
  - {name: m2.*, price: 12.25, processor: intel, xen: true}
  sizes: [xlarge, 2xlarge, 4xlarge]
  except: {xlarge: {cpu: 2, memory: 17.1}, 2xlarge: {cpu: 4, memory: 34.199, pods: 118}, 4xlarge: {cpu: 8, memory: 68.399}}

- families:
  - {name: m3.*, memoryPerCpu: 3.75, price: 6.65, processor: intel, xen: true}
  sizes: [medium, large, xlarge, 2xlarge]
  except: {medium: {pods: 12}, 2xlarge: {pods: 118}}

- families:
  - {name: m4.*, memoryPerCpu: 4, price: 5, processor: intel, xen: true}
  sizes: [large, xlarge, 2xlarge, 4xlarge, 10xlarge, 16xlarge]
  except: {large: {pods: 20}, 10xlarge: {cpu: 40, pods: 234}, 16xlarge: {pods: 234}}

- families:
  - {name: m5.*, memoryPerCpu: 4, price: 4.8, processor: intel}
  - {name: m5d.*, memoryPerCpu: 4, price: 5.65, processor: intel, localDisk: 37}
  - {name: m5dn.*, memoryPerCpu: 4, price: 6.8, processor: intel, localDisk: 37}
  - {name: m5n.*, memoryPerCpu: 4, price: 5.95, processor: intel}
  - {name: r5.*, memoryPerCpu: 8, price: 6.3, processor: intel}
  - {name: r5b.*, memoryPerCpu: 8, price: 7.45, processor: intel}
  - {name: r5d.*, memoryPerCpu: 8, price: 7.2, processor: intel, localDisk: 37}
  - {name: r5dn.*, memoryPerCpu: 8, price: 8.35, processor: intel, localDisk: 37}
  - {name: r5n.*, memoryPerCpu: 8, price: 7.45, processor: intel}
  sizes: [large, xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge, 16xlarge, 24xlarge, metal]
  except: {metal: {cpu: 96, pods: 737}}

- families:
  - {name: m5zn.*, memoryPerCpu: 4, price: 8.26, processor: intel}
  - {name: z1d.*, memoryPerCpu: 8, price: 9.3, processor: intel, localDisk: 37}
  sizes: [large, xlarge, 2xlarge, 3xlarge, 6xlarge, 12xlarge, metal]
  except: {3xlarge: {pods: 234}, 12xlarge: {pods: 737}, metal: {cpu: 48, pods: 737}}

- families:
  - {name: m8azn.*, memoryPerCpu: 4, price: 10.32, processor: amd}
  sizes: [medium, large, xlarge, 3xlarge, 6xlarge, 12xlarge, metal-12xl, 24xlarge, metal-24xl]
  except: {medium: {pods: 11}, large: {pods: 78}, xlarge: {pods: 78}, 3xlarge: {pods: 314}, 6xlarge: {pods: 314},
    12xlarge: {pods: 1010}, metal-12xl: {cpu: 48, pods: 1010}, 24xlarge: {pods: 1010}, metal-24xl: {pods: 1010}}

- families:
  - {name: p5.*, memoryPerCpu: 16, price: 43, processor: amd, localDisk: 158, device: nvidia/h100, devices: 1}
  sizes: [4xlarge, 48xlarge]
  except: {4xlarge: {pods: 118}, 48xlarge: {memory: 2048, pods: 100, devices: 8}}

- families:
  - {name: p5e.*, processor: amd, localDisk: 158, device: nvidia/h200, devices: 8}
  - {name: trn2.*, processor: intel, localDisk: 39, device: aws/trainium2, devices: 16}
  sizes: [48xlarge]
  except: {48xlarge: {memory: 2048, pods: 100}}

- families:
  - {name: p5en.*, price: 32.97, processor: intel, localDisk: 158, device: nvidia/h200, devices: 8}
  - {name: p6-b200.*, price: 59.34, processor: intel, localDisk: 158, device: nvidia/b200, devices: 8}
  sizes: [48xlarge]
  except: {48xlarge: {memory: 2048, pods: 198}}

- families:
  - {name: p6-b300.*, price: 74.17, processor: intel, localDisk: 158, device: nvidia/b300, devices: 8}
  sizes: [48xlarge]
  except: {48xlarge: {memory: 4096, pods: 198}}

- families:
  - {name: r3.*, memoryPerCpu: 7.625, price: 8.3, processor: intel, xen: true}
  sizes: [large, xlarge, 2xlarge, 4xlarge, 8xlarge]
  except: {large: {memory: 15}}

- families:
  - {name: r7iz.*, memoryPerCpu: 8, price: 9.3, processor: intel}
  sizes: [large, xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge, 16xlarge, metal-16xl, 32xlarge, metal-32xl]
  except: {metal-16xl: {cpu: 64, pods: 737}, metal-32xl: {cpu: 128, pods: 737}}

- families:
  - {name: t1.*, price: 2, processor: intel, xen: true}
  sizes: [micro]
  except: {micro: {cpu: 1, memory: 0.612}}

- families:
  - {name: t2.*, memoryPerCpu: 4, price: 4.64, processor: intel, xen: true}
  sizes: [nano, micro, small, medium, large, xlarge, 2xlarge]
  except: {nano: {cpu: 1, memory: 0.5}, micro: {cpu: 1, memory: 1}, small: {cpu: 1, memory: 2},
    medium: {cpu: 2, memory: 4, pods: 17}, large: {pods: 35}, xlarge: {pods: 44}, 2xlarge: {pods: 44}}

- families:
  - {name: t3.*, memoryPerCpu: 4, price: 4.16, processor: intel}
  - {name: t4g.*, memoryPerCpu: 4, price: 3.36, processor: aws}
  sizes: [nano, micro, small, medium, large, xlarge, 2xlarge]
  except: {nano: {memory: 0.5}, micro: {memory: 1}, small: {memory: 2}, medium: {cpu: 2, memory: 4, pods: 17},
    large: {pods: 35}}

- families:
  - {name: t3a.*, memoryPerCpu: 4, price: 3.76, processor: amd}
  sizes: [nano, micro, small, medium, large, xlarge, 2xlarge]
  except: {nano: {memory: 0.5}, micro: {memory: 1}, small: {memory: 2, pods: 8}, medium: {cpu: 2, memory: 4, pods: 17},
    large: {pods: 35}}

- families:
  - {name: trn1.*, memoryPerCpu: 4, price: 16.8, processor: intel, localDisk: 59, device: aws/trainium, devices: 1}
  sizes: [2xlarge, 32xlarge]
  except: {32xlarge: {pods: 247, devices: 16}}

- families:
  - {name: trn1n.*, memoryPerCpu: 4, price: 19.36, processor: intel, localDisk: 59, device: aws/trainium, devices: 16}
  sizes: [32xlarge]
  except: {32xlarge: {pods: 247}}

- families:
  - {name: u-3tb1.*, price: 12.19, processor: intel}
  sizes: [56xlarge]
  except: {56xlarge: {cpu: 224, memory: 3072, pods: 234}}

- families:
  - {name: u-6tb1.*, price: 20.72, processor: intel}
  sizes: [56xlarge, 112xlarge]
  except: {56xlarge: {cpu: 224, memory: 6144, pods: 737}, 112xlarge: {memory: 6144}}

- families:
  - {name: u7i-12tb.*, price: 14.02, processor: intel}
  sizes: [224xlarge]
  except: {224xlarge: {memory: 12288, pods: 737}}

- families:
  - {name: u7i-6tb.*, price: 14.02, processor: intel}
  sizes: [112xlarge]
  except: {112xlarge: {memory: 6144}}

- families:
  - {name: u7i-8tb.*, price: 18.69, processor: intel}
  sizes: [112xlarge]
  except: {112xlarge: {memory: 8192}}

- families:
  - {name: u7in-16tb.*, price: 20.14, processor: intel}
  sizes: [224xlarge]
  except: {224xlarge: {memory: 16384}}

- families:
  - {name: u7in-24tb.*, price: 30.22, processor: intel}
  sizes: [224xlarge]
  except: {224xlarge: {memory: 24576}}

- families:
  - {name: u7in-32tb.*, price: 40.29, processor: intel}
  sizes: [224xlarge]
  except: {224xlarge: {memory: 32768}}

- families:
  - {name: vt1.*, memoryPerCpu: 2, price: 5.42, processor: intel}
  sizes: [3xlarge, 6xlarge, 24xlarge]

- families:
  - {name: x1.*, memoryPerCpu: 15.25, price: 10.42, processor: intel, xen: true}
  sizes: [16xlarge, 32xlarge]
  except: {16xlarge: {pods: 234}, 32xlarge: {pods: 234}}

- families:
  - {name: x1e.*, memoryPerCpu: 30.5, price: 20.85, processor: intel, xen: true}
  sizes: [xlarge, 2xlarge, 4xlarge, 8xlarge, 16xlarge, 32xlarge]
  except: {xlarge: {pods: 29}, 4xlarge: {pods: 58}, 8xlarge: {pods: 58}, 16xlarge: {pods: 234}, 32xlarge: {pods: 234}}

- families:
  - {name: x2idn.*, memoryPerCpu: 16, price: 10.42, processor: intel, localDisk: 29}
  sizes: [16xlarge, 24xlarge, 32xlarge, metal]
  except: {metal: {cpu: 128, pods: 737}}

- families:
  - {name: x2iedn.*, memoryPerCpu: 32, price: 20.84, processor: intel, localDisk: 29}
  sizes: [xlarge, 2xlarge, 4xlarge, 8xlarge, 16xlarge, 24xlarge, 32xlarge, metal]
  except: {metal: {cpu: 128, pods: 737}}

- families:
  - {name: x2iezn.*, memoryPerCpu: 32, price: 20.85, processor: intel}
  sizes: [2xlarge, 4xlarge, 6xlarge, 8xlarge, 12xlarge, metal]
  except: {12xlarge: {pods: 737}, metal: {cpu: 48, pods: 737}}

- families:
  - {name: x8aedz.*, memoryPerCpu: 32, processor: amd, localDisk: 79}
  sizes: [large, xlarge, 3xlarge, 6xlarge, 12xlarge, metal-12xl, 24xlarge, metal-24xl]
  except: {large: {pods: 78}, xlarge: {pods: 78}, 3xlarge: {pods: 314}, 6xlarge: {pods: 314}, 12xlarge: {pods: 1010},
    metal-12xl: {cpu: 48, pods: 1010}, 24xlarge: {pods: 1010}, metal-24xl: {pods: 1010}}

- families:
  - {name: x8i.*, memoryPerCpu: 16, price: 10.94, processor: intel}
  sizes: [large, xlarge, 2xlarge, 4xlarge, 8xlarge, 12xlarge, 16xlarge, 24xlarge, 32xlarge, 48xlarge, metal-48xl, 64xlarge,
    96xlarge, metal-96xl]
  except: {large: {pods: 59}, xlarge: {pods: 118}, 2xlarge: {pods: 118}, 4xlarge: {pods: 394}, 8xlarge: {pods: 492},
    12xlarge: {pods: 590}, 16xlarge: {pods: 1010}, 24xlarge: {pods: 1010}, 32xlarge: {pods: 1514},
    64xlarge: {cpu: 256, pods: 1514}, 96xlarge: {pods: 1514}, metal-96xl: {pods: 1514}}
