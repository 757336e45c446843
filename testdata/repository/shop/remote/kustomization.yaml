apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- https://example.invalid/shop/base?ref=v1
