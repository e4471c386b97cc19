"""Generated from manifests/argocd/lua by `make generate`. Do not edit."""

DIGESTS = {
    "resource.customizations.health.argoproj.io_Rollout": "f9f328d0909eecb0",
    "resource.customizations.health.steppin.dev_RolloutPin": "82b3341f7a84d0f0",
}
