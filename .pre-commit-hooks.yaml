- id: steppin-check
  name: steppin check
  description: Refuses a pin that the controller would refuse.
  language: python
  # A pin and its steps may be in different files, so it checks whatever is made from these.
  entry: steppin check --changed
  require_serial: true
  # A ConfigMap that Kustomize makes from a .env file may hold Flux's variables.
  files: (\.(ya?ml|json|tpl|env|properties)|Kustomization)$
