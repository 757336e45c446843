# Compute Engine's machine types in August 2026, without bare metal and TPUs. README.md explains the fields.
# https://github.com/Cyclenerd/google-cloud-pricing-cost-calculator: tools/machinetypes.csv, build/gcp.yml

# GKE. The kernel's share: https://github.com/kubernetes/autoscaler, cluster-autoscaler/cloudprovider/gce/gce_reserved.go
node:
  kernel: {least: {percent: 1.4}, most: {percent: 1.8, plus: 110}}
  cpu: {tiers: [[1000, 6], [1000, 1], [2000, 0.5]], percent: 0.25}
  sharedCpu: 1060
  memory:
  - {kubeReserved: {tiers: [[4096, 25], [4096, 20], [8192, 10], [114688, 6]], percent: 2}, eviction: 100}
  daemonSetMemory: 600
  disk: {usual: 102400, kubeReserved: {percent: 35, plus: 6144, atMostPercent: 50, atMost: 102400}}
  pods: {least: 110, usual: 110, most: 256}
  labels: [cloud.google.com/*, iam.gke.io/*, node.gke.io/*, sandbox.gke.io/*, disk-type.gke.io/*, addon.gke.io/*]

series:
- families:
  - {name: a2-highgpu-*, device: nvidia, devices: 1}
  sizes: [1g, 2g, 4g, 8g]
  except: {1g: {cpu: 12, memory: 85}, 2g: {cpu: 24, memory: 170, devices: 2}, 4g: {cpu: 48, memory: 340, devices: 4},
    8g: {cpu: 96, memory: 680, devices: 8}}

- families:
  - {name: a2-megagpu-*, device: nvidia, devices: 16}
  sizes: [16g]
  except: {16g: {cpu: 96, memory: 1360}}

- families:
  - {name: a2-ultragpu-*, device: nvidia, devices: 1}
  sizes: [1g, 2g, 4g, 8g]
  except: {1g: {cpu: 12, memory: 170}, 2g: {cpu: 24, memory: 340, devices: 2}, 4g: {cpu: 48, memory: 680, devices: 4},
    8g: {cpu: 96, memory: 1360, devices: 8}}

- families:
  - {name: a3-edgegpu-*-nolssd, memoryPerCpu: 9, device: nvidia, devices: 8}
  - {name: a3-edgegpu-*, memoryPerCpu: 9, device: nvidia, devices: 8}
  - {name: a3-megagpu-*, memoryPerCpu: 9, device: nvidia, devices: 8}
  sizes: [8g]
  except: {8g: {cpu: 208}}

- families:
  - {name: a3-highgpu-*, memoryPerCpu: 9, device: nvidia, devices: 1}
  sizes: [1g, 2g, 4g, 8g]
  except: {1g: {cpu: 26}, 2g: {cpu: 52, devices: 2}, 4g: {cpu: 104, devices: 4}, 8g: {cpu: 208, devices: 8}}

- families:
  - {name: a3-ultragpu-*-nolssd, device: nvidia, devices: 8}
  - {name: a3-ultragpu-*, device: nvidia, devices: 8}
  sizes: [8g]
  except: {8g: {cpu: 224, memory: 2952}}

- families:
  - {name: a4-highgpu-*, device: nvidia, devices: 8}
  sizes: [8g]
  except: {8g: {cpu: 224, memory: 3968}}

- families:
  - {name: a4x-highgpu-*, processor: arm, device: nvidia, devices: 4}
  sizes: [4g]
  except: {4g: {cpu: 140, memory: 884}}

- families:
  - {name: c2-standard-*, memoryPerCpu: 4}
  sizes: [4, 8, 16, 30, 60]

- families:
  - {name: c2d-highcpu-*, memoryPerCpu: 2}
  - {name: c2d-highmem-*, memoryPerCpu: 8}
  - {name: c2d-standard-*, memoryPerCpu: 4}
  sizes: [2, 4, 8, 16, 32, 56, 112]

- families:
  - {name: c3-highcpu-*, memoryPerCpu: 2}
  - {name: c3-highmem-*, memoryPerCpu: 8}
  - {name: c3-standard-*-lssd, memoryPerCpu: 4}
  - {name: c3-standard-*, memoryPerCpu: 4}
  sizes: [4, 8, 22, 44, 88, 176]

- families:
  - {name: c3d-highcpu-*, memoryPerCpu: 2}
  sizes: [4, 8, 16, 30, 60, 90, 180, 360]
  except: {30: {memory: 59}, 60: {memory: 118}, 90: {memory: 177}, 180: {memory: 354}, 360: {memory: 708}}

- families:
  - {name: c3d-highmem-*-lssd, memoryPerCpu: 8}
  - {name: c3d-standard-*-lssd, memoryPerCpu: 4}
  sizes: [8, 16, 30, 60, 90, 180, 360]

- families:
  - {name: c3d-highmem-*, memoryPerCpu: 8}
  - {name: c3d-standard-*, memoryPerCpu: 4}
  sizes: [4, 8, 16, 30, 60, 90, 180, 360]

- families:
  - {name: c4-highcpu-*, memoryPerCpu: 2}
  sizes: [2, 4, 8, 16, 24, 32, 48, 96, 144, 192, 288]

- families:
  - {name: c4-highmem-*-lssd, memoryPerCpu: 7.75}
  - {name: c4-standard-*-lssd, memoryPerCpu: 3.75}
  sizes: [4, 8, 16, 24, 32, 48, 96, 144, 192, 288]

- families:
  - {name: c4-highmem-*, memoryPerCpu: 7.75}
  sizes: [2, 4, 8, 16, 24, 32, 48, 96, 144, 192, 288]
  except: {2: {memory: 15}}

- families:
  - {name: c4-standard-*, memoryPerCpu: 3.75}
  sizes: [2, 4, 8, 16, 24, 32, 48, 96, 144, 192, 288]
  except: {2: {memory: 7}}

- families:
  - {name: c4a-highcpu-*, memoryPerCpu: 2, processor: arm}
  - {name: c4a-highmem-*, memoryPerCpu: 8, processor: arm}
  - {name: c4a-standard-*, memoryPerCpu: 4, processor: arm}
  sizes: [1, 2, 4, 8, 16, 32, 48, 64, 72]

- families:
  - {name: c4a-highmem-*-lssd, memoryPerCpu: 8, processor: arm}
  - {name: c4a-standard-*-lssd, memoryPerCpu: 4, processor: arm}
  sizes: [4, 8, 16, 32, 48, 64, 72]

- families:
  - {name: c4d-highcpu-*, memoryPerCpu: 1.875}
  sizes: [2, 4, 8, 16, 32, 48, 64, 96, 192, 384]
  except: {2: {memory: 3}, 4: {memory: 7}}

- families:
  - {name: c4d-highmem-*-lssd, memoryPerCpu: 7.875}
  - {name: c4d-standard-*-lssd, memoryPerCpu: 3.875}
  sizes: [8, 16, 32, 48, 64, 96, 192, 384]

- families:
  - {name: c4d-highmem-*, memoryPerCpu: 7.875}
  sizes: [2, 4, 8, 16, 32, 48, 64, 96, 192, 384]
  except: {2: {memory: 15}, 4: {memory: 31}}

- families:
  - {name: c4d-standard-*, memoryPerCpu: 3.875}
  sizes: [2, 4, 8, 16, 32, 48, 64, 96, 192, 384]
  except: {2: {memory: 7}, 4: {memory: 15}}

- families:
  - {name: c4n-highcpu-*, memoryPerCpu: 2}
  sizes: [2, 4, 8, 16, 24, 48, 96, 192]

- families:
  - {name: c4n-highmem-*, memoryPerCpu: 7.75}
  sizes: [2, 4, 8, 16, 24, 48, 96, 192]
  except: {2: {memory: 15}}

- families:
  - {name: c4n-standard-*, memoryPerCpu: 3.75}
  sizes: [2, 4, 8, 16, 24, 48, 96, 192]
  except: {2: {memory: 7}}

- families:
  - {name: e2-highcpu-*, memoryPerCpu: 1}
  - {name: e2-standard-*, memoryPerCpu: 4}
  sizes: [2, 4, 8, 16, 32]

- families:
  - {name: e2-highmem-*, memoryPerCpu: 8}
  sizes: [2, 4, 8, 16]

- families:
  - {name: e2-*, memoryPerCpu: 2, sharedCore: true}
  sizes: [micro, small, medium]
  except: {micro: {cpu: 2, memory: 1}, small: {cpu: 2, memory: 2}, medium: {cpu: 2}}

- families:
  - {name: g2-standard-*, memoryPerCpu: 4, device: nvidia, devices: 1}
  sizes: [4, 8, 12, 16, 24, 32, 48, 96]
  except: {24: {devices: 2}, 48: {devices: 4}, 96: {devices: 8}}

- families:
  - {name: g4-standard-*, memoryPerCpu: 3.75, device: nvidia, devices: 1}
  sizes: [6, 12, 24, 48, 96, 192, 384]
  except: {6: {memory: 22}, 96: {devices: 2}, 192: {devices: 4}, 384: {devices: 8}}

- families:
  - {name: h3-standard-*, memoryPerCpu: 4}
  sizes: [88]

- families:
  - {name: h4d-highmem-*-lssd, memoryPerCpu: 7.75}
  - {name: h4d-highmem-*, memoryPerCpu: 7.75}
  - {name: h4d-standard-*, memoryPerCpu: 3.75}
  sizes: [192]

- families:
  - {name: m1-megamem-*}
  - {name: n1-megamem-*, attachesGpus: true}
  sizes: [96]
  except: {96: {memory: 1433.6}}

- families:
  - {name: m1-ultramem-*, memoryPerCpu: 24.025}
  - {name: n1-ultramem-*, memoryPerCpu: 24.025, attachesGpus: true}
  sizes: [40, 80, 160]

- families:
  - {name: m2-hypermem-*}
  sizes: [416]
  except: {416: {memory: 8832}}

- families:
  - {name: m2-megamem-*}
  sizes: [416]
  except: {416: {memory: 5888}}

- families:
  - {name: m2-ultramem-*}
  sizes: [208, 416]
  except: {208: {memory: 5888}, 416: {memory: 11776}}

- families:
  - {name: m2-ultramem2x-*}
  sizes: [96]
  except: {96: {memory: 1250}}

- families:
  - {name: m2-ultramemx-*, memoryPerCpu: 6.25}
  sizes: [96]

- families:
  - {name: m3-megamem-*, memoryPerCpu: 15.25}
  sizes: [64, 128]

- families:
  - {name: m3-ultramem-*, memoryPerCpu: 30.5}
  sizes: [32, 64, 128]

- families:
  - {name: m4-hypermem-*, memoryPerCpu: 15.5}
  - {name: m4n-hypermem-*, memoryPerCpu: 15.5}
  sizes: [16, 32, 64]

- families:
  - {name: m4-megamem-*}
  sizes: [28, 56, 112, 224]
  except: {28: {memory: 372}, 56: {memory: 744}, 112: {memory: 1488}, 224: {memory: 2976}}

- families:
  - {name: m4-ultramem-*}
  sizes: [56, 112, 224]
  except: {56: {memory: 1488}, 112: {memory: 2976}, 224: {memory: 5952}}

- families:
  - {name: m4n-megamem-*}
  sizes: [28, 56, 112]
  except: {28: {memory: 372}, 56: {memory: 744}, 112: {memory: 1488}}

- families:
  - {name: m4n-ultramem-*}
  sizes: [56, 112]
  except: {56: {memory: 1488}, 112: {memory: 2976}}

- families:
  - {name: n1-highcpu-*, attachesGpus: true}
  sizes: [2, 4, 8, 16, 32, 64, 96]
  except: {2: {memory: 1.8}, 4: {memory: 3.6}, 8: {memory: 7.2}, 16: {memory: 14.4}, 32: {memory: 28.8}, 64: {memory: 57.6},
    96: {memory: 86.4}}

- families:
  - {name: n1-highmem-*, memoryPerCpu: 6.5, attachesGpus: true}
  sizes: [2, 4, 8, 16, 32, 64, 96]

- families:
  - {name: n1-standard-*, memoryPerCpu: 3.75, attachesGpus: true}
  sizes: [1, 2, 4, 8, 16, 32, 64, 96]

- families:
  - {name: n2-highcpu-*, memoryPerCpu: 1}
  - {name: n2d-highmem-*, memoryPerCpu: 8}
  - {name: n4d-highcpu-*, memoryPerCpu: 2}
  - {name: n4d-highmem-*, memoryPerCpu: 8}
  - {name: n4d-standard-*, memoryPerCpu: 4}
  sizes: [2, 4, 8, 16, 32, 48, 64, 80, 96]

- families:
  - {name: n2-highmem-*, memoryPerCpu: 8}
  sizes: [2, 4, 8, 16, 32, 48, 64, 80, 96, 128]
  except: {128: {memory: 864}}

- families:
  - {name: n2-standard-*, memoryPerCpu: 4}
  sizes: [2, 4, 8, 16, 32, 48, 64, 80, 96, 128]

- families:
  - {name: n2d-highcpu-*, memoryPerCpu: 1}
  - {name: n2d-standard-*, memoryPerCpu: 4}
  sizes: [2, 4, 8, 16, 32, 48, 64, 80, 96, 128, 224]

- families:
  - {name: n4-highcpu-*, memoryPerCpu: 2}
  - {name: n4-highmem-*, memoryPerCpu: 8}
  - {name: n4-standard-*, memoryPerCpu: 4}
  sizes: [2, 4, 8, 16, 32, 48, 64, 80]

- families:
  - {name: n4a-highcpu-*, memoryPerCpu: 2, processor: arm}
  - {name: n4a-highmem-*, memoryPerCpu: 8, processor: arm}
  - {name: n4a-standard-*, memoryPerCpu: 4, processor: arm}
  sizes: [1, 2, 4, 8, 16, 32, 48, 64]

- families:
  - {name: t2a-standard-*, memoryPerCpu: 4, processor: arm}
  sizes: [1, 2, 4, 8, 16, 32, 48]

- families:
  - {name: t2d-standard-*, memoryPerCpu: 4}
  sizes: [1, 2, 4, 8, 16, 32, 48, 60]

- families:
  - {name: z3-highmem-*-standardlssd, memoryPerCpu: 8}
  sizes: [14, 22, 44, 88, 176]

- families:
  - {name: z3-highmem-*-highlssd, memoryPerCpu: 8}
  sizes: [8, 16, 22, 32, 44, 88]

- families:
  - {name: z3-highmem-*, memoryPerCpu: 8}
  sizes: [88, 176]
