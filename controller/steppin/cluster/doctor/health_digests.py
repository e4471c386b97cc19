"""Generated from manifests/argocd/lua by `make generate`. Do not edit."""

DIGESTS = {
    "resource.customizations.health.argoproj.io_Rollout": "86b21c7c8a01ff36",
    "resource.customizations.health.steppin.dev_RolloutPin": "82b3341f7a84d0f0",
}
