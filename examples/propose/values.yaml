# Has the chart run `steppin propose --watch` beside the controller. Store the forge's token first:
#   kubectl -n steppin create secret generic steppin-forge --from-file=token=FILE
propose:
  enabled: true
  image: registry.example.com/steppin-ci:TAG # From the Dockerfile beside this.
  repository: https://github.com/example/deploy.git
  forge: github
  # If steppin.yaml gives its clusters a context, mount a kubeconfig that has them:
  # env:
  #   - {name: KUBECONFIG, value: /etc/steppin/clusters/config}
  # volumeMounts:
  #   - {name: clusters, mountPath: /etc/steppin/clusters, readOnly: true}
  # volumes:
  #   - {name: clusters, secret: {secretName: steppin-clusters}}
