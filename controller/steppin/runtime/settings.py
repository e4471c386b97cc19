"""How one controller process is set up."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Settings:
    kubeconfig: Path | None
    context: str | None
    namespaces: tuple[str, ...]
    argo_identities: tuple[str, ...]
    """The user of each Argo Rollouts controller."""
    settle_seconds: float

    webhook_url: str | None
    """Set for a lone process, which makes its own certificate and registers its own webhooks."""
    bind_address: str | None
    webhook_port: int
    probe_port: int | None
    drain_seconds: float

    leader_elect: bool
    lease_seconds: float
    own_namespace: str | None
    cert_dir: Path | None
    cert_hosts: tuple[str, ...]
    cert_lifetime_seconds: float

    @property
    def shares_certificate(self) -> bool:
        return not (self.webhook_url or self.cert_dir)
