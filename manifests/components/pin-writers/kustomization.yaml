# Generated from controller/steppin/install by `make generate`. Do not edit.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources:
- resources.yaml
