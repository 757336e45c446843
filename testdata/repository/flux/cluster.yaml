apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: notes
spec:
  path: ./flux/notes
  targetNamespace: office
  prune: true
  sourceRef: {kind: GitRepository, name: home}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata:
  name: media
spec:
  path: ./flux/media
  targetNamespace: media
  prune: true
  sourceRef: {kind: GitRepository, name: home}
  patches:
  - target: {kind: Deployment}
    patch: |-
      - op: add
        path: /spec/template/spec/nodeSelector
        value:
          flux: not valid
