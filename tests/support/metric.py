"""The server that analyses measure."""

from contextlib import asynccontextmanager

from aiohttp import web

from steppin.sandbox.ports import serving
from tests.support.manifests import analysis_template


class Metric:
    """What an analysis measures. It answers its template's name, until told otherwise."""

    def __init__(self):
        self.url = None
        self.answers = {}

    @classmethod
    @asynccontextmanager
    async def served(cls):
        metric = cls()
        async with serving(web.get("/{namespace}/{name}", metric._handle)) as metric.url:
            yield metric

    def templates(self, app):
        names = ("good", "bad", "unsure")
        return [analysis_template(name, f"{self.url}/{app.namespace}/{name}") for name in names]

    async def _handle(self, request):
        namespace, name = request.match_info["namespace"], request.match_info["name"]
        return web.json_response({"result": self.answers.get((namespace, name), name)})
