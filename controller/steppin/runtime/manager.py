"""The life cycle of the controller process.

Probes come up first, then webhooks, then caches. Every replica does that much. Only the leader
goes on to reconcile. A background task that fails ends the process.
"""

import asyncio
import base64
import copy
import gc
import json
import logging
import signal
import socket
import time
import uuid
from contextlib import AsyncExitStack, suppress
from datetime import timedelta
from urllib.parse import urlsplit

from steppin.cluster.gate_probe import probe_gate
from steppin.cluster.installation import LEASE_NAME, SECRET_NAME, SERVICE_NAME
from steppin.cluster.permissions import required_permissions
from steppin.cluster.preflight import CRD_REMEDIES, crd_name, missing_crds, missing_permissions
from steppin.core import keys
from steppin.core.admission.webhooks import CONFIGURATION_NAME, webhook_configurations
from steppin.kube.backoff import Backoff
from steppin.kube.client import Client, connect
from steppin.kube.errors import Denied, KubeError, NotFound, is_transient
from steppin.kube.events import EventRecorder
from steppin.kube.lease import LeaderElection
from steppin.kube.queue import WorkQueue
from steppin.kube.resources import (
    MUTATING_WEBHOOKS,
    SECRETS,
    VALIDATING_WEBHOOKS,
    Json,
    Key,
    Resource,
)
from steppin.runtime.caches import Caches
from steppin.runtime.certs.certificates import (
    Certificates,
    FolderCertificates,
    SelfSignedCertificates,
)
from steppin.runtime.certs.secret import SecretCertificates
from steppin.runtime.errors import StartupError
from steppin.runtime.gate_check import GateCheck
from steppin.runtime.metrics import Metrics, PinCollector
from steppin.runtime.pacing import Gathering
from steppin.runtime.reconciler import Reconciler
from steppin.runtime.router_caches import RouterCaches
from steppin.runtime.server import ReplicaState, listening, probe_app
from steppin.runtime.settings import Settings
from steppin.runtime.syncs import Syncs
from steppin.runtime.waker import Waker
from steppin.runtime.webhook.app import webhook_app
from steppin.runtime.webhook.argo_identity import ArgoIdentityCheck
from steppin.runtime.webhook.handlers import Admission
from steppin.runtime.writer import Writer

log = logging.getLogger(__name__)

_WORKERS = 8
_REGISTRATION_SECONDS = 5.0
_WHILE_STARTING = Backoff(first=0.5, longest=4.0)


async def run(settings: Settings) -> None:
    """Until SIGTERM or SIGINT."""
    # Decoding one event makes hundreds of objects that need no collector. At Python's default of
    # 700 it runs all the time, and its full passes grow with the caches.
    gc.freeze()
    gc.set_threshold(10_000)
    stop = asyncio.Event()
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with connect(settings.kubeconfig, settings.context) as client:
        await _Controller(client, settings).run_until(stop)
    log.info("Stopped")


class _Controller:
    def __init__(self, client: Client, settings: Settings) -> None:
        self._client = client
        self._settings = settings
        self._own_namespace = settings.own_namespace or client.namespace
        self._metrics = Metrics()
        self._queue: WorkQueue[Key] = WorkQueue()
        self._gathering = Gathering()
        self._caches = Caches(client, settings.namespaces, self._changed, self._progressed)
        self._events = EventRecorder(client)
        self._gate_check = GateCheck(client, self._reconcile_all)
        self._certificates = self._choose_certificates()
        self._readiness = ReplicaState(self._certificates)
        self._leading = False

        client.on_error = self._metrics.api_failed
        self._metrics.queue_depth.set_function(lambda: len(self._queue))
        self._metrics.leader.set_function(lambda: self._leading)
        self._metrics.gate_available.set_function(lambda: not self._gate_check.failing)
        self._metrics.registry.register(
            PinCollector(lambda: self._caches.pins.items() if self._leading else ())
        )

    async def run_until(self, stop: asyncio.Event) -> None:
        async with AsyncExitStack() as listeners, asyncio.TaskGroup() as tasks:
            background = [tasks.create_task(self._events.run())]
            work = tasks.create_task(self._start_and_work(listeners, tasks, background))
            await stop.wait()
            log.info("Stopping")
            self._readiness.draining = True
            work.cancel()  # The lease is released first, so that a standby takes over at once.
            await asyncio.wait([work])
            await self._events.flush()
            if self._readiness.serving:
                # Calls keep coming until every API server has seen this pod leave the Service.
                await asyncio.sleep(self._settings.drain_seconds)
            for task in background:
                task.cancel()

    async def _start_and_work(
        self,
        listeners: AsyncExitStack,
        tasks: asyncio.TaskGroup,
        background: list[asyncio.Task[None]],
    ) -> None:
        settings, address = self._settings, self._settings.bind_address
        if settings.probe_port is not None:
            probes = probe_app(self._metrics.registry, lambda: self._readiness.obstacle)
            await listeners.enter_async_context(listening(probes, address, settings.probe_port))
        identity = await self._prepare()
        self._metrics.certificate_expiry.set_function(
            lambda: self._certificates.expires_at.timestamp()
        )
        background += map(tasks.create_task, (self._certificates.run(), self._caches.run()))
        admission = Admission(self._client, self._caches, settings.argo_identities)
        argo_check = ArgoIdentityCheck(self._events, settings.argo_identities)
        webhooks = webhook_app(admission, argo_check, self._metrics, self._readiness)
        await listeners.enter_async_context(
            listening(webhooks, address, settings.webhook_port, self._certificates.context)
        )
        if settings.webhook_url:
            await self._register(settings.webhook_url, identity)
        await self._caches.wait_until_synced()
        if settings.webhook_url:
            await self._wait_for_registration()
        self._readiness.serving = True
        log.info("Serving", extra={"server": self._client.server, "identity": identity})

        if settings.leader_elect:
            await self._election().lead(self._lead)
        else:
            await self._lead()

    def _election(self) -> LeaderElection:
        seconds = self._settings.lease_seconds
        return LeaderElection(
            self._client,
            self._own_namespace,
            LEASE_NAME,
            f"{socket.gethostname()}_{uuid.uuid4()}",
            # In the proportions of Kubernetes' own controllers: 15, 10 and 2.
            lease_seconds=seconds,
            renew_deadline=seconds * 10 / 15,
            retry_seconds=seconds * 2 / 15,
        )

    async def _lead(self) -> None:
        writer = Writer(self._client, self._caches, self._events, self._metrics)
        waker = Waker(self._caches, writer, self._gate_check)
        routers = RouterCaches(self._client, self._settings.namespaces, self._changed)
        reconciler = Reconciler(
            self._client,
            self._caches,
            routers,
            writer,
            waker,
            self._gate_check,
            self._settings.settle_seconds,
        )
        self._leading = True
        self._reconcile_all()
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._gate_check.run())
                tasks.create_task(waker.run())
                tasks.create_task(routers.run())
                tasks.create_task(Syncs(self._client, self._caches, writer).run())
                await self._queue.run(self._metrics.measuring(reconciler.reconcile), _WORKERS)
        finally:
            self._leading = False

    def _changed(self, key: Key) -> None:
        if self._leading:
            self._queue.add(key)

    def _progressed(self, key: Key) -> None:
        if self._leading:
            self._queue.add(key, self._gathering.delay(time.monotonic()))

    def _reconcile_all(self) -> None:
        for cache in (self._caches.rollouts, self._caches.pins):
            for key, _ in cache.items():
                self._queue.add(key)

    async def _prepare(self) -> str:
        """A pod waits an outage out: the kubelet's backoff would keep it down minutes longer."""
        failures = 0
        while True:
            try:
                identity = await self._check_cluster()
                await self._certificates.prepare()
                return identity
            except KubeError as error:
                if self._settings.webhook_url or not is_transient(error):
                    raise
                failures += 1
                log.warning("Cannot start yet; will try again", extra={"error": str(error)})
                await asyncio.sleep(_WHILE_STARTING.delay(failures, error))

    async def _check_cluster(self) -> str:
        settings, client, home = self._settings, self._client, self._own_namespace
        identity = await client.whoami()
        if missing := await missing_crds(client):
            raise StartupError(
                " ".join(
                    f"The CRD {crd_name(crd)} is missing. {CRD_REMEDIES[crd]}" for crd in missing
                )
            )
        needed = required_permissions(
            settings.namespaces,
            home,
            leader_elect=settings.leader_elect,
            shares_certificate=settings.shares_certificate,
        )
        if denied := await missing_permissions(client, needed):
            raise StartupError(
                f"access is denied: {identity} may not {'; '.join(denied)}. Bind it to the roles "
                "that `steppin manifests` prints, or name fewer namespaces with --namespace."
            )
        if settings.shares_certificate and not await client.find(SECRETS, home, SECRET_NAME):
            raise StartupError(
                f"the Secret {home}/{SECRET_NAME} is missing. Apply the manifests again: they "
                "hold it, empty, so that steppin needs no right to create Secrets."
            )
        return identity

    def _choose_certificates(self) -> Certificates:
        settings = self._settings
        if settings.webhook_url:
            return SelfSignedCertificates(urlsplit(settings.webhook_url).hostname or "")
        if settings.cert_dir:
            return FolderCertificates(settings.cert_dir)
        return SecretCertificates(
            self._client,
            self._own_namespace,
            SECRET_NAME,
            settings.cert_hosts or [f"{SERVICE_NAME}.{self._own_namespace}.svc"],
            mutating_configuration=CONFIGURATION_NAME,
            validating_configuration=CONFIGURATION_NAME,
            lifetime=timedelta(seconds=settings.cert_lifetime_seconds),
        )

    async def _register(self, url: str, identity: str) -> None:
        """They stay registered when this process ends: that is what keeps the holds."""
        bundle = base64.b64encode(self._certificates.ca_bundle).decode()
        configurations = webhook_configurations(
            lambda path: {"url": url.rstrip("/") + path, "caBundle": bundle},
            self._settings.argo_identities,
            identity,
            self._settings.namespaces,
        )
        for resource, configuration in zip(
            (MUTATING_WEBHOOKS, VALIDATING_WEBHOOKS), configurations, strict=True
        ):
            metadata = configuration["metadata"]
            metadata["annotations"] = metadata.get("annotations", {}) | {
                keys.ARGO_IDENTITIES: json.dumps(self._settings.argo_identities),
                keys.OWN_IDENTITY: identity,
            }
            try:
                await self._replace(resource, configuration)
            except Denied as error:
                raise StartupError(
                    f"access is denied: with --webhook-url, {identity} must be able to create, "
                    f"patch, list and watch the {resource.kind} {CONFIGURATION_NAME}. {error}"
                ) from error

    async def _replace(self, resource: Resource, configuration: Json) -> None:
        """A merge patch replaces the webhooks whole. An apply would keep an install's Service."""
        patch = copy.deepcopy(configuration)
        # cert-manager would go on putting its own CA in place of ours.
        patch["metadata"]["annotations"]["cert-manager.io/inject-ca-from"] = None
        try:
            await self._client.patch(resource, None, CONFIGURATION_NAME, patch)
        except NotFound:
            await self._client.create(resource, None, configuration)

    async def _wait_for_registration(self) -> None:
        """The API server takes a moment to load it. If it never does, the gate check says so."""
        rollout = next((key for key, _ in self._caches.rollouts.items()), None)
        with suppress(TimeoutError, KubeError):
            async with asyncio.timeout(_REGISTRATION_SECONDS):
                while rollout and await probe_gate(self._client, rollout):
                    await asyncio.sleep(0.05)
