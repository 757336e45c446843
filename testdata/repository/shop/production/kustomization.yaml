apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: production
namePrefix: prod-
resources:
- ../base
components:
- ../spot
patches:
- patch: |-
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: web
    spec:
      template:
        spec:
          nodeSelector:
            inline: not valid
- target:
    kind: Deployment
  patch: |-
    - op: add
      path: /spec/template/spec/tolerations/0
      value:
        key: batch
        value: not valid
