"""What the demo deploys: a canary of the usual shape, and the health that its analysis measures."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Self

from aiohttp import web

from steppin.sandbox.ports import serving

NAME, FILE = "web", "web.yaml"
GOOD, BAD = "shop/web:1.4", "shop/web:1.5"

_ROLLOUT = """\
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: web
  annotations:
    steppin.dev/pauseAtStep: "10%"
spec:
  replicas: 3
  selector:
    matchLabels:
      app: web
  template:
    metadata:
      labels:
        app: web
    spec:
      containers:
        - name: web
          image: {image}
  strategy:
    canary:
      stableService: web
      canaryService: web-canary
      trafficRouting:
        nginx:
          stableIngress: web
      analysis:
        templates:
          - templateName: health
      steps:
        - setWeight: 10
        - pause:
            duration: 2s
        - setWeight: 50
        - pause:
            duration: 2s
        - setWeight: 100
"""

_SERVICE = """\
apiVersion: v1
kind: Service
metadata:
  name: {name}
spec:
  selector:
    app: web
  ports:
    - port: 80
"""

_INGRESS = """\
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: web
spec:
  ingressClassName: nginx
  rules:
    - http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: web
                port:
                  number: 80
"""

_ANALYSIS = """\
apiVersion: argoproj.io/v1alpha1
kind: AnalysisTemplate
metadata:
  name: health
spec:
  metrics:
    - name: health
      interval: 1s
      failureLimit: 1
      successCondition: result == "ok"
      provider:
        web:
          url: {url}
          jsonPath: "{{$.health}}"
"""


def files(image: str, health: "Health") -> dict[str, str]:
    """The repository, with this version in it."""
    services = (_SERVICE.format(name=name) for name in ("web", "web-canary"))
    return {
        "analysis.yaml": _ANALYSIS.format(url=health.url),
        "routing.yaml": "---\n".join((*services, _INGRESS)),
        FILE: _ROLLOUT.format(image=image),
    }


@dataclass
class Health:
    """Pretended pods have no metrics, so the analysis asks this server."""

    url: str = ""
    is_ok: bool = True

    @classmethod
    @asynccontextmanager
    async def served(cls) -> AsyncIterator[Self]:
        health = cls()
        async with serving(web.get("/", health._answer)) as health.url:
            yield health

    async def _answer(self, _: web.Request) -> web.Response:
        return web.json_response({"health": "ok" if self.is_ok else "errors"})
