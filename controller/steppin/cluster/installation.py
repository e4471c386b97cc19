"""What an install of steppin is called in a cluster, and the oldest versions that it runs with."""

# The Service, the Lease and the Secret, in steppin's own namespace.
SERVICE_NAME = "steppin"
LEASE_NAME = "steppin"
SECRET_NAME = "steppin-webhook-tls"
WRONG_ARGO_IDENTITY = "WrongArgoIdentity"
"""The reason of the Event in which a webhook tells `doctor` that Argo runs under another name."""

WEBHOOK_PORT = 9443
PROBE_PORT = 8080
OLDEST_KUBERNETES = (1, 30)  # The first with stable matchConditions.
OLDEST_ARGO = (1, 8)
NOT_INSTALLED = "Are Argo Rollouts and steppin installed in this cluster?"
