# Generated from controller/steppin/install by `make generate`. Do not edit.
apiVersion: v2
name: steppin
description: Makes the step of an Argo Rollout a value in Git
version: 0.3.0
appVersion: 0.3.0
kubeVersion: '>=1.30.0-0'
