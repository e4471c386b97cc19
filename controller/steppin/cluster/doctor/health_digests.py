"""Generated from manifests/argocd/lua by `make generate`. Do not edit."""

DIGESTS = {
    "resource.customizations.health.argoproj.io_Rollout": "2f3a3b19f4d46f58",
    "resource.customizations.health.steppin.dev_RolloutPin": "82b3341f7a84d0f0",
}
