"""A replica that cannot answer is not ready, and is still alive."""

from datetime import UTC, datetime, timedelta

import pytest
from aiohttp.test_utils import TestClient, TestServer

from steppin.runtime.certs.certificates import FolderCertificates
from steppin.runtime.certs.pair import issue
from steppin.runtime.metrics import Metrics
from steppin.runtime.server import ReplicaState, probe_app


@pytest.mark.parametrize(
    ("state", "days_old", "answer"),
    [
        ({}, 0, (503, "starting\n")),
        ({"serving": True}, 0, (200, "ok\n")),
        ({"serving": True}, 2, (503, "the certificate has expired\n")),
        ({"serving": True, "draining": True}, 0, (503, "draining\n")),
    ],
)
async def test_probes(state, days_old, answer, tmp_path):
    pair = issue(["steppin"], datetime.now(UTC) - timedelta(days=days_old), timedelta(days=1))
    (tmp_path / "tls.crt").write_bytes(pair.certificate_pem)
    (tmp_path / "tls.key").write_bytes(pair.key_pem)
    certificates = FolderCertificates(tmp_path)
    await certificates.prepare()

    app = probe_app(Metrics().registry, lambda: ReplicaState(certificates, **state).obstacle)
    async with TestClient(TestServer(app)) as client:
        ready = await client.get("/readyz")
        assert (ready.status, await ready.text()) == answer
        assert (await client.get("/healthz")).ok
