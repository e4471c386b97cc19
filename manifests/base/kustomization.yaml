# Generated from controller/steppin/install by `make generate`. Do not edit.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
- namespace.yaml
- crd.yaml
- policies.yaml
- rbac.yaml
- certificate.yaml
- workload.yaml
- webhooks.yaml
