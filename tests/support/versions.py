"""Edits to a pod template, and whether each makes the real Argo start a release."""

from steppin.sandbox.standin.writes import merge


def _container(**fields):
    return {"spec": {"containers": [{"name": "web", "image": "web:green", **fields}]}}


def _cpu(amount):
    return _container(resources={"requests": {"cpu": amount}})


def _key(**fields):
    return _container(envFrom=[{"configMapRef": {"name": "a", **fields}}])


def _spec(**fields):
    return merge(_container(), {"spec": fields})


_PLAIN = _container()
_RESTARTED = {"metadata": {"annotations": {"kubectl.kubernetes.io/restartedAt": "now"}}}

EDITS = {
    "a respelt quantity": (_cpu("0.5"), _cpu("500m"), False),
    "another quantity": (_cpu("0.5"), _cpu("501m"), True),
    "a container's empty securityContext": (_PLAIN, _container(securityContext={}), True),
    "the pod's empty securityContext": (_PLAIN, _spec(securityContext={}), False),
    "empty resources": (_PLAIN, _container(resources={}), False),
    "an empty lifecycle": (_PLAIN, _container(lifecycle={}), True),
    "an empty dnsConfig": (_PLAIN, _spec(dnsConfig={}), True),
    "an empty list": (_PLAIN, _spec(tolerations=[]), False),
    "an empty nodeSelector": (_PLAIN, _spec(nodeSelector={}), False),
    "a default, written out": (_PLAIN, _container(imagePullPolicy="IfNotPresent"), False),
    "another pull policy": (_PLAIN, _container(imagePullPolicy="Always"), True),
    "a false that is no pointer": (_PLAIN, _spec(hostNetwork=False), False),
    "a false that is one": (_key(), _key(optional=False), True),
    "an unknown field": (_PLAIN, _container(readinesProbe={"tcpSocket": {"port": 80}}), False),
    "a service account": (_PLAIN, _spec(serviceAccountName="default"), True),
    "a volume's default source": (
        _spec(volumes=[{"name": "a"}]),
        _spec(volumes=[{"name": "a", "emptyDir": {}}]),
        False,
    ),
    "kubectl's restart annotation": (_PLAIN, merge(_PLAIN, _RESTARTED), True),
}
