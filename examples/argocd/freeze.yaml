# No promotion and no release from Friday 16:00 until Monday 08:00. See docs/argocd.md.
apiVersion: argoproj.io/v1alpha1
kind: AppProject
metadata:
  name: shop
  namespace: argocd
spec:
  sourceRepos: ["*"]
  destinations:
    - {server: "*", namespace: "*"}
  syncWindows:
    - kind: deny
      schedule: "0 16 * * 5"
      duration: 64h
      timeZone: Europe/Berlin
      applications: ["*"]
      manualSync: true # This is what lets a rollback through.
