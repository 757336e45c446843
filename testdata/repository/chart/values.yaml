nodeSelector:
  generation: 5
