# Azure's VM sizes in August 2026, without those of constrained vCPUs. README.md explains the fields.
# https://github.com/kubernetes/autoscaler: cluster-autoscaler/cloudprovider/azure/azure_instance_types.go

# AKS
node:
  kernel: {least: {percent: 1.4}, most: {percent: 2.5, plus: 100}}
  karpenterKernel: {percent: 7.5}
  cpu: {tiers: [[1000, 6], [1000, 4], [2000, 2]], percent: 1}
  memory:
  - {since: "1.29", kubeReserved: {plus: 50, perPod: 20, atMostPercent: 25}, eviction: 100}
  - {before: "1.29", kubeReserved: {tiers: [[4096, 25], [4096, 20], [8192, 10], [114688, 6]], percent: 2}, eviction: 750}
  disk: {usual: 131072, kubeReserved: {}}
  pods: {least: 30, usual: 110, most: 250}
  labels: [kubernetes.azure.com/*, storageprofile, storagetier, accelerator]

series:
- families:
  - {name: Standard_A*_v2, memoryPerCpu: 2}
  sizes: [1, 2, 4, 8]

- families:
  - {name: Standard_A*m_v2, memoryPerCpu: 8}
  sizes: [2, 4, 8]

- families:
  - {name: Standard_B*ms, memoryPerCpu: 4}
  sizes: [1, 2, 4, 8, 12, 16, 20]
  except: {1: {memory: 2}}

- families:
  - {name: Standard_B*als_v2, memoryPerCpu: 2}
  - {name: Standard_B*as_v2, memoryPerCpu: 4}
  - {name: Standard_B*ls_v2, memoryPerCpu: 2}
  - {name: Standard_B*s_v2, memoryPerCpu: 4}
  sizes: [2, 4, 8, 16, 32]

- families:
  - {name: Standard_B*pls_v2, memoryPerCpu: 2, processor: arm}
  - {name: Standard_B*ps_v2, memoryPerCpu: 4, processor: arm}
  sizes: [2, 4, 8, 16]

- families:
  - {name: Standard_B*s, memoryPerCpu: 1}
  sizes: [1, 2]
  except: {2: {memory: 4}}

- families:
  - {name: Standard_B*ats_v2, memoryPerCpu: 0.5}
  - {name: Standard_B*pts_v2, memoryPerCpu: 0.5, processor: arm}
  - {name: Standard_B*ts_v2, memoryPerCpu: 0.5}
  sizes: [2]

- families:
  - {name: Standard_D*, memoryPerCpu: 3.5}
  - {name: Standard_DS*, memoryPerCpu: 3.5}
  sizes: [1, 2, 11, 3, 12, 4, 13, 14]
  except: {11: {cpu: 2, memory: 14}, 3: {cpu: 4}, 12: {cpu: 4, memory: 28}, 4: {cpu: 8}, 13: {cpu: 8, memory: 56},
    14: {cpu: 16, memory: 112}}

- families:
  - {name: Standard_D*_v2, memoryPerCpu: 7}
  - {name: Standard_DS*_v2, memoryPerCpu: 7}
  sizes: [1, 2, 11, 3, 12, 4, 13, 5, 14, 15]
  except: {1: {memory: 3.5}, 2: {memory: 7}, 11: {cpu: 2}, 3: {cpu: 4, memory: 14}, 12: {cpu: 4}, 4: {cpu: 8, memory: 28},
    13: {cpu: 8}, 5: {cpu: 16, memory: 56}, 14: {cpu: 16}, 15: {cpu: 20}}

- families:
  - {name: Standard_D*ads_v7, memoryPerCpu: 4}
  - {name: Standard_D*alds_v7, memoryPerCpu: 2}
  - {name: Standard_D*als_v7, memoryPerCpu: 2}
  - {name: Standard_D*as_v7, memoryPerCpu: 4}
  - {name: Standard_E*ads_v7, memoryPerCpu: 8}
  - {name: Standard_E*as_v7, memoryPerCpu: 8}
  sizes: [2, 4, 8, 16, 32, 48, 64, 96, 128, 160]

- families:
  - {name: Standard_D*ds_v6, memoryPerCpu: 4}
  - {name: Standard_D*s_v6, memoryPerCpu: 4}
  sizes: [2, 4, 8, 16, 32, 48, 64, 96, 128, 192]

- families:
  - {name: Standard_D*lds_v6, memoryPerCpu: 2}
  - {name: Standard_D*ls_v6, memoryPerCpu: 2}
  - {name: Standard_DC*eds_v6, memoryPerCpu: 4}
  - {name: Standard_DC*es_v6, memoryPerCpu: 4}
  sizes: [2, 4, 8, 16, 32, 48, 64, 96, 128]

- families:
  - {name: Standard_D*_v3, memoryPerCpu: 4}
  - {name: Standard_D*_v4, memoryPerCpu: 4}
  - {name: Standard_D*d_v4, memoryPerCpu: 4}
  - {name: Standard_D*ds_v4, memoryPerCpu: 4}
  - {name: Standard_D*plds_v5, memoryPerCpu: 2, processor: arm}
  - {name: Standard_D*pls_v5, memoryPerCpu: 2, processor: arm}
  - {name: Standard_D*s_v3, memoryPerCpu: 4}
  - {name: Standard_D*s_v4, memoryPerCpu: 4}
  - {name: Standard_EC*eds_v6, memoryPerCpu: 8}
  - {name: Standard_EC*es_v6, memoryPerCpu: 8}
  - {name: Standard_F*als_v6, memoryPerCpu: 2}
  - {name: Standard_F*ams_v6, memoryPerCpu: 8}
  - {name: Standard_F*as_v6, memoryPerCpu: 4}
  sizes: [2, 4, 8, 16, 32, 48, 64]

- families:
  - {name: Standard_D*_v5, memoryPerCpu: 4}
  - {name: Standard_D*a_v4, memoryPerCpu: 4}
  - {name: Standard_D*ads_v5, memoryPerCpu: 4}
  - {name: Standard_D*ads_v6, memoryPerCpu: 4}
  - {name: Standard_D*alds_v6, memoryPerCpu: 2}
  - {name: Standard_D*als_v6, memoryPerCpu: 2}
  - {name: Standard_D*as_v4, memoryPerCpu: 4}
  - {name: Standard_D*as_v5, memoryPerCpu: 4}
  - {name: Standard_D*as_v6, memoryPerCpu: 4}
  - {name: Standard_D*d_v5, memoryPerCpu: 4}
  - {name: Standard_D*ds_v5, memoryPerCpu: 4}
  - {name: Standard_D*lds_v5, memoryPerCpu: 2}
  - {name: Standard_D*ls_v5, memoryPerCpu: 2}
  - {name: Standard_D*pds_v6, memoryPerCpu: 4, processor: arm}
  - {name: Standard_D*plds_v6, memoryPerCpu: 2, processor: arm}
  - {name: Standard_D*pls_v6, memoryPerCpu: 2, processor: arm}
  - {name: Standard_D*ps_v6, memoryPerCpu: 4, processor: arm}
  - {name: Standard_D*s_v5, memoryPerCpu: 4}
  - {name: Standard_DC*ads_v5, memoryPerCpu: 4}
  - {name: Standard_DC*ads_v6, memoryPerCpu: 4}
  - {name: Standard_DC*as_v5, memoryPerCpu: 4}
  - {name: Standard_DC*as_v6, memoryPerCpu: 4}
  - {name: Standard_DC*eds_v5, memoryPerCpu: 4}
  - {name: Standard_DC*es_v5, memoryPerCpu: 4}
  sizes: [2, 4, 8, 16, 32, 48, 64, 96]

- families:
  - {name: Standard_D*pds_v5, memoryPerCpu: 4, processor: arm}
  - {name: Standard_D*ps_v5, memoryPerCpu: 4, processor: arm}
  sizes: [2, 4, 8, 16, 32, 48, 64]
  except: {64: {memory: 208}}

- families:
  - {name: Standard_DC*ads_cc_v5, memoryPerCpu: 4}
  - {name: Standard_DC*as_cc_v5, memoryPerCpu: 4}
  sizes: [4, 8, 16, 32, 48, 64, 96]

- families:
  - {name: Standard_DC*ds_v3, memoryPerCpu: 8}
  - {name: Standard_DC*s_v3, memoryPerCpu: 8}
  sizes: [1, 2, 4, 8, 16, 24, 32, 48]

- families:
  - {name: Standard_DC*s_v2, memoryPerCpu: 4}
  sizes: [1, 2, 4]

- families:
  - {name: Standard_DC*_v2, memoryPerCpu: 4}
  sizes: [8]

- families:
  - {name: Standard_E*i_v5}
  - {name: Standard_E*id_v5}
  - {name: Standard_E*ids_v5}
  - {name: Standard_E*is_v5}
  sizes: [104]
  except: {104: {memory: 672}}

- families:
  - {name: Standard_E*iads_v5, memoryPerCpu: 6}
  - {name: Standard_E*ias_v5, memoryPerCpu: 6}
  - {name: Standard_E*ibds_v5, memoryPerCpu: 6}
  - {name: Standard_E*ibs_v5, memoryPerCpu: 6}
  sizes: [112]

- families:
  - {name: Standard_E*ds_v6, memoryPerCpu: 8}
  - {name: Standard_E*s_v6, memoryPerCpu: 8}
  sizes: [2, 4, 8, 16, 20, 32, 48, 64, 96, 128]

- families:
  - {name: Standard_E*_v3, memoryPerCpu: 8}
  - {name: Standard_E*s_v3, memoryPerCpu: 8}
  sizes: [2, 4, 8, 16, 20, 32, 48, 64]
  except: {64: {memory: 432}}

- families:
  - {name: Standard_E*_v4, memoryPerCpu: 8}
  - {name: Standard_E*d_v4, memoryPerCpu: 8}
  - {name: Standard_E*ds_v4, memoryPerCpu: 8}
  - {name: Standard_E*s_v4, memoryPerCpu: 8}
  sizes: [2, 4, 8, 16, 20, 32, 48, 64]
  except: {64: {memory: 504}}

- families:
  - {name: Standard_E*_v5, memoryPerCpu: 8}
  - {name: Standard_E*a_v4, memoryPerCpu: 8}
  - {name: Standard_E*ads_v5, memoryPerCpu: 8}
  - {name: Standard_E*ads_v6, memoryPerCpu: 8}
  - {name: Standard_E*as_v4, memoryPerCpu: 8}
  - {name: Standard_E*as_v5, memoryPerCpu: 8}
  - {name: Standard_E*as_v6, memoryPerCpu: 8}
  - {name: Standard_E*d_v5, memoryPerCpu: 8}
  - {name: Standard_E*ds_v5, memoryPerCpu: 8}
  - {name: Standard_E*s_v5, memoryPerCpu: 8}
  sizes: [2, 4, 8, 16, 20, 32, 48, 64, 96]
  except: {96: {memory: 672}}

- families:
  - {name: Standard_E*bds_v5, memoryPerCpu: 8}
  - {name: Standard_E*bs_v5, memoryPerCpu: 8}
  - {name: Standard_E*pds_v6, memoryPerCpu: 8, processor: arm}
  - {name: Standard_E*ps_v6, memoryPerCpu: 8, processor: arm}
  - {name: Standard_EC*ads_v6, memoryPerCpu: 8}
  - {name: Standard_EC*as_v6, memoryPerCpu: 8}
  sizes: [2, 4, 8, 16, 32, 48, 64, 96]
  except: {96: {memory: 672}}

- families:
  - {name: Standard_E*pds_v5, memoryPerCpu: 8, processor: arm}
  - {name: Standard_E*ps_v5, memoryPerCpu: 8, processor: arm}
  sizes: [2, 4, 8, 16, 20, 32]
  except: {32: {memory: 208}}

- families:
  - {name: Standard_E*ids_v6}
  - {name: Standard_E*is_v6}
  sizes: [192]
  except: {192: {memory: 1832}}

- families:
  - {name: Standard_E*i_v3, memoryPerCpu: 6.75}
  - {name: Standard_E*is_v3, memoryPerCpu: 6.75}
  - {name: Standard_M*bds_1_v3, memoryPerCpu: 21.828125}
  sizes: [64]

- families:
  - {name: Standard_E*ids_v4, memoryPerCpu: 6.3}
  - {name: Standard_E*is_v4, memoryPerCpu: 6.3}
  - {name: Standard_NC*adis_H100_v5, memoryPerCpu: 8, device: nvidia, devices: 2}
  sizes: [80]

- families:
  - {name: Standard_E*ias_v4, memoryPerCpu: 7}
  - {name: Standard_EC*iads_v5, memoryPerCpu: 7}
  - {name: Standard_EC*ias_v5, memoryPerCpu: 7}
  - {name: Standard_ND*amsr_A100_v4, memoryPerCpu: 18.75, device: nvidia, devices: 8}
  - {name: Standard_ND*asr_v4, memoryPerCpu: 9.375, device: nvidia, devices: 8}
  sizes: [96]

- families:
  - {name: Standard_EC*eds_v5, memoryPerCpu: 8}
  - {name: Standard_EC*es_v5, memoryPerCpu: 8}
  sizes: [2, 4, 8, 16, 32, 48, 64, 128]
  except: {128: {memory: 768}}

- families:
  - {name: Standard_EC*ieds_v5, memoryPerCpu: 6}
  - {name: Standard_EC*ies_v5, memoryPerCpu: 6}
  - {name: Standard_M*bds_3_v3, memoryPerCpu: 21.828125}
  sizes: [128]

- families:
  - {name: Standard_EC*ads_cc_v5, memoryPerCpu: 8}
  - {name: Standard_EC*as_cc_v5, memoryPerCpu: 8}
  sizes: [4, 8, 16, 20, 32, 48, 64, 96]
  except: {32: {memory: 192}, 96: {memory: 672}}

- families:
  - {name: Standard_EC*ads_v5, memoryPerCpu: 8}
  - {name: Standard_EC*as_v5, memoryPerCpu: 8}
  sizes: [2, 4, 8, 16, 20, 32, 48, 64, 96]
  except: {32: {memory: 192}, 96: {memory: 672}}

- families:
  - {name: Standard_F*, memoryPerCpu: 2}
  - {name: Standard_F*s, memoryPerCpu: 2}
  sizes: [1, 2, 4, 8, 16]

- families:
  - {name: Standard_F*ads_v7, memoryPerCpu: 4}
  - {name: Standard_F*alds_v7, memoryPerCpu: 2}
  - {name: Standard_F*als_v7, memoryPerCpu: 2}
  - {name: Standard_F*amds_v7, memoryPerCpu: 8}
  - {name: Standard_F*ams_v7, memoryPerCpu: 8}
  - {name: Standard_F*as_v7, memoryPerCpu: 4}
  sizes: [1, 2, 4, 8, 16, 32, 48, 64, 80]

- families:
  - {name: Standard_F*s_v2, memoryPerCpu: 2}
  sizes: [2, 4, 8, 16, 32, 48, 64, 72]

- families:
  - {name: Standard_FX*mds, memoryPerCpu: 21}
  sizes: [4, 12, 24, 36, 48]

- families:
  - {name: Standard_FX*mds_v2, memoryPerCpu: 21}
  - {name: Standard_FX*ms_v2, memoryPerCpu: 21}
  sizes: [2, 4, 8, 12, 16, 24, 32, 48, 64, 96]
  except: {96: {memory: 1832}}

- families:
  - {name: Standard_G*, memoryPerCpu: 14}
  - {name: Standard_GS*, memoryPerCpu: 14}
  sizes: [1, 2, 3, 4, 5]
  except: {1: {cpu: 2}, 2: {cpu: 4}, 3: {cpu: 8}, 4: {cpu: 16}, 5: {cpu: 32}}

- families:
  - {name: Standard_HB*rs_v2, memoryPerCpu: 3.8}
  - {name: Standard_HB*rs_v3, memoryPerCpu: 3.8}
  sizes: [120]

- families:
  - {name: Standard_HB*rs_v4}
  sizes: [176]
  except: {176: {memory: 768}}

- families:
  - {name: Standard_HB*rs_v5}
  sizes: [368]
  except: {368: {memory: 448}}

- families:
  - {name: Standard_HC*rs, memoryPerCpu: 8}
  sizes: [44]

- families:
  - {name: Standard_HX*rs, memoryPerCpu: 8}
  - {name: Standard_M*ds_3_v3, memoryPerCpu: 15.875}
  - {name: Standard_M*s_3_v3, memoryPerCpu: 15.875}
  sizes: [176]

- families:
  - {name: Standard_L*aos_v4, memoryPerCpu: 8}
  sizes: [2, 4, 8, 12, 16, 24, 32]

- families:
  - {name: Standard_L*as_v3, memoryPerCpu: 8}
  - {name: Standard_L*s_v2, memoryPerCpu: 8}
  - {name: Standard_L*s_v3, memoryPerCpu: 8}
  sizes: [8, 16, 32, 48, 64, 80]

- families:
  - {name: Standard_L*as_v4, memoryPerCpu: 8}
  - {name: Standard_L*s_v4, memoryPerCpu: 8}
  sizes: [2, 4, 8, 16, 32, 48, 64, 80, 96]

- families:
  - {name: Standard_L*s, memoryPerCpu: 8}
  - {name: Standard_NV*as_v4, memoryPerCpu: 3.5, device: amd, devices: 1}
  sizes: [4, 8, 16, 32]

- families:
  - {name: Standard_M*, memoryPerCpu: 16}
  - {name: Standard_M*ds_v2, memoryPerCpu: 16}
  - {name: Standard_M*s, memoryPerCpu: 16}
  sizes: [64, 128]

- families:
  - {name: Standard_M*bds_v3, memoryPerCpu: 8}
  sizes: [16, 32, 48, 64, 96, 128, 176]
  except: {176: {memory: 1536}}

- families:
  - {name: Standard_M*bs_v3, memoryPerCpu: 8}
  sizes: [16, 32, 48, 64, 96, 128, 176, 416]
  except: {176: {memory: 1536}, 416: {memory: 3800}}

- families:
  - {name: Standard_M*dms_v2, memoryPerCpu: 30.40625}
  sizes: [32, 64, 128]
  except: {32: {memory: 875}, 64: {memory: 1792}}

- families:
  - {name: Standard_M*m, memoryPerCpu: 30.40625}
  sizes: [64, 128]
  except: {64: {memory: 1792}}

- families:
  - {name: Standard_M*ms, memoryPerCpu: 30.40625}
  sizes: [8, 16, 32, 64, 128]
  except: {8: {memory: 218}, 16: {memory: 437}, 32: {memory: 875}, 64: {memory: 1792}}

- families:
  - {name: Standard_M*ms_v2, memoryPerCpu: 30.40625}
  sizes: [32, 64, 128, 208, 416]
  except: {32: {memory: 875}, 64: {memory: 1792}, 208: {memory: 5700}, 416: {memory: 11400}}

- families:
  - {name: Standard_M*s_v2, memoryPerCpu: 16}
  sizes: [64, 128, 208, 416]
  except: {208: {memory: 2850}, 416: {memory: 5700}}

- families:
  - {name: Standard_M*ds_v3, memoryPerCpu: 20}
  - {name: Standard_M*s_v3, memoryPerCpu: 20}
  sizes: [12, 24]

- families:
  - {name: Standard_M*bds_4_v3}
  - {name: Standard_M*ds_4_v3}
  - {name: Standard_M*s_4_v3}
  sizes: [176]
  except: {176: {memory: 3892}}

- families:
  - {name: Standard_M*idms_v2}
  - {name: Standard_M*ims_v2}
  sizes: [192]
  except: {192: {memory: 4096}}

- families:
  - {name: Standard_M*ids_v2}
  - {name: Standard_M*is_v2}
  sizes: [192]
  except: {192: {memory: 2048}}

- families:
  - {name: Standard_M*ls, memoryPerCpu: 8}
  sizes: [32, 64]

- families:
  - {name: Standard_M*ts, memoryPerCpu: 6}
  - {name: Standard_NG*adms_V620_v1, memoryPerCpu: 5.5}
  sizes: [32]

- families:
  - {name: Standard_M*ds_6_v3}
  - {name: Standard_M*s_6_v3}
  sizes: [416]
  except: {416: {memory: 5696}}

- families:
  - {name: Standard_M*ds_8_v3}
  - {name: Standard_M*s_8_v2}
  - {name: Standard_M*s_8_v3}
  sizes: [416]
  except: {416: {memory: 7600}}

- families:
  - {name: Standard_M*s_10_v2}
  sizes: [416]
  except: {416: {memory: 9496}}

- families:
  - {name: Standard_M*s_9_v2}
  sizes: [416]
  except: {416: {memory: 8568}}

- families:
  - {name: Standard_M*ds_1_v3}
  - {name: Standard_M*s_1_v3}
  sizes: [48, 96]
  except: {48: {memory: 974}, 96: {memory: 974}}

- families:
  - {name: Standard_M*ds_12_v3}
  - {name: Standard_M*s_12_v3}
  sizes: [624, 832]
  except: {624: {memory: 11400}, 832: {memory: 11400}}

- families:
  - {name: Standard_M*ids_16_v3}
  - {name: Standard_M*is_16_v3}
  sizes: [832]
  except: {832: {memory: 15200}}

- families:
  - {name: Standard_M*bds_2_v3}
  - {name: Standard_M*ds_2_v3}
  - {name: Standard_M*s_2_v3}
  sizes: [96]
  except: {96: {memory: 1946}}

- families:
  - {name: Standard_NC*s_v3, device: nvidia, devices: 2}
  - {name: Standard_NV*s_v2, device: nvidia, devices: 2}
  sizes: [6, 12, 24]
  except: {6: {memory: 112, devices: 1}, 12: {memory: 224}, 24: {memory: 448, devices: 4}}

- families:
  - {name: Standard_NC*ads_A10_v4, memoryPerCpu: 12.5, device: nvidia, devices: 1}
  sizes: [8, 16, 32]
  except: {32: {devices: 2}}

- families:
  - {name: Standard_NC*as_T4_v3, memoryPerCpu: 6.875, device: nvidia, devices: 1}
  sizes: [4, 8, 16, 64]
  except: {4: {memory: 28}, 8: {memory: 56}, 64: {devices: 4}}

- families:
  - {name: Standard_NC*ads_A100_v4, device: nvidia, devices: 1}
  sizes: [24, 48, 96]
  except: {24: {memory: 220}, 48: {memory: 440, devices: 2}, 96: {memory: 880, devices: 4}}

- families:
  - {name: Standard_NC*rs_v3, device: nvidia, devices: 4}
  sizes: [24]
  except: {24: {memory: 448}}

- families:
  - {name: Standard_NC*ads_H100_v5, memoryPerCpu: 8, device: nvidia, devices: 1}
  - {name: Standard_NCC*ads_H100_v5, memoryPerCpu: 8, device: nvidia, devices: 1}
  - {name: Standard_ND*rs_v2, memoryPerCpu: 16.8, device: nvidia, devices: 8}
  sizes: [40]

- families:
  - {name: Standard_ND*is_MI300X_v5}
  - {name: Standard_ND*isr_H200_v5, device: nvidia, devices: 8}
  - {name: Standard_ND*isr_MI300X_v5, device: amd, devices: 8}
  sizes: [96]
  except: {96: {memory: 1850}}

- families:
  - {name: Standard_ND*isr_H100_v5, device: nvidia, devices: 8}
  sizes: [96]
  except: {96: {memory: 1900}}

- families:
  - {name: Standard_NG*ads_V620_v1, memoryPerCpu: 2}
  sizes: [8, 16, 32]

- families:
  - {name: Standard_NP*s, memoryPerCpu: 16.8}
  sizes: [10, 20, 40]

- families:
  - {name: Standard_NV*ads_A10_v5, device: nvidia, devices: 1}
  sizes: [6, 12, 18, 36, 72]
  except: {6: {memory: 55}, 12: {memory: 110}, 18: {memory: 220}, 36: {memory: 440}, 72: {memory: 880, devices: 2}}

- families:
  - {name: Standard_NV*ads_V710_v5, memoryPerCpu: 4}
  sizes: [4, 8, 12, 24]
  except: {12: {memory: 64}, 24: {memory: 128}}

- families:
  - {name: Standard_NV*s_v3, device: nvidia, devices: 1}
  sizes: [12, 24, 48]
  except: {12: {memory: 112}, 24: {memory: 224, devices: 2}, 48: {memory: 448, devices: 4}}

- families:
  - {name: Standard_NV*adms_V710_v5}
  sizes: [28]
  except: {28: {memory: 160}}

- families:
  - {name: Standard_NV*adms_A10_v5, device: nvidia, devices: 1}
  sizes: [36]
  except: {36: {memory: 880}}
