kind: DaemonSet
nodeSelector:
  fast: yes
