"""The webhook configurations, and where their certificate comes from.

Neither the Secret's data nor a caBundle is ever in a manifest. A field that Git does not set is
one that a self-healing sync has nothing to say about.
"""

from steppin.cluster.installation import SECRET_NAME, SERVICE_NAME
from steppin.core.admission.webhooks import webhook_configurations
from steppin.install.options import ADMISSION_LABELS, NAME, Options, manifest
from steppin.kube.resources import Json

ISSUED_SECRET = f"{NAME}-webhook-cert"
_CERTIFICATE = f"{NAME}-webhook"


def webhooks(options: Options) -> list[Json]:
    service = {"name": SERVICE_NAME, "namespace": options.namespace, "port": 443}
    configurations = webhook_configurations(
        lambda path: {"service": service | {"path": path}},
        options.argo_identities,
        options.identity,
        options.watch_namespaces,
    )
    for configuration in configurations:
        configuration["metadata"]["labels"] = dict(ADMISSION_LABELS)
        if options.cert_manager:
            source = f"{options.namespace}/{_CERTIFICATE}"
            configuration["metadata"]["annotations"] = {"cert-manager.io/inject-ca-from": source}
    return list(configurations)


def certificate(options: Options) -> list[Json]:
    if options.cert_manager:
        return _issued_by_cert_manager(options.namespace)
    return [manifest("v1", "Secret", SECRET_NAME, options.namespace, type="Opaque")]


def _issued_by_cert_manager(namespace: str) -> list[Json]:
    """A CA that keeps its key. Pods see a renewal late, so it must not change what is trusted."""

    def resource(kind: str, name: str, **spec: object) -> Json:
        return manifest("cert-manager.io/v1", kind, name, namespace, spec=spec)

    root, authority = f"{NAME}-self-signed", f"{NAME}-ca"
    return [
        resource("Issuer", root, selfSigned={}),
        resource(
            "Certificate",
            authority,
            isCA=True,
            commonName=authority,
            secretName=authority,
            duration="87600h0m0s",
            privateKey={"algorithm": "ECDSA", "rotationPolicy": "Never"},
            issuerRef={"name": root},
        ),
        resource("Issuer", authority, ca={"secretName": authority}),
        resource(
            "Certificate",
            _CERTIFICATE,
            dnsNames=[f"{SERVICE_NAME}.{namespace}.svc"],
            secretName=ISSUED_SECRET,
            privateKey={"algorithm": "ECDSA", "rotationPolicy": "Always"},
            issuerRef={"name": authority},
        ),
    ]
