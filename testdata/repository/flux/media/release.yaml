apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata:
  name: library
spec:
  chartRef: {kind: OCIRepository, name: library}
