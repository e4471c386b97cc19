"""A repository whose clusters are namespaces of the sandbox, read with the shipped role alone."""

import json
from functools import partial

from steppin.kube.resources import NAMESPACES
from steppin.sandbox.kinds import ROLLOUTS
from steppin.sandbox.ports import LOOPBACK
from tests.support.commands import printed, steppin_in_thread
from tests.support.files import parse, write
from tests.support.manifests import analysis_template
from tests.support.pace import together
from tests.support.yaml_text import canary, rollout

STEPS = "- setWeight: 20\n- pause: {}\n- setWeight: 60\n- pause: {}\n"
WATCHED = canary(STEPS, "analysis: {templates: [{templateName: good}]}\n")
V1, V2, V3 = (partial(rollout, image=f"web:{n}", strategy=canary(STEPS)) for n in (1, 2, 3))
ROLE = "steppin-reader"


class Fleet:
    """The cluster `prod-eu` has the label env=prod, and a context and a target of its name."""

    def __init__(self, sandbox, repo):
        self.sandbox, self.repo, self.namespaces = sandbox, repo, {}
        self.kubeconfig = repo.root.parent / "kubeconfig"
        self._contexts = {"clusters": [], "users": [], "contexts": []}
        self._synced = {}

    async def add(self, *clusters):
        (role,) = (each for each in printed() if each["metadata"]["name"] == ROLE)
        await self.sandbox.apply(role)
        await together(*map(self._add, clusters))
        write(self.kubeconfig, self._contexts)
        return self

    def config(self, *rules, path="{}"):
        clusters = {c: {"context": c, "labels": {"env": c.split("-")[0]}} for c in self.namespaces}
        targets = [{"name": c, "path": path.format(c), "cluster": c} for c in self.namespaces]
        settings = {"clusters": clusters, "targets": targets, "policy": list(rules)}
        return {"steppin.yaml": json.dumps(settings, indent=1)}

    def everywhere(self, text):
        return {f"{each}/web.yaml": text for each in self.namespaces}

    async def commit(self, files):
        self.repo.commit(files)
        await self.sync()

    async def sync(self, path="{}"):
        """Applies what has changed at HEAD, and waits for each release to rest."""

        async def one(cluster):
            text = self.repo.git("show", f"HEAD:{path.format(cluster)}/web.yaml")
            if self._synced.get(cluster) != text:
                self._synced[cluster] = text
                await self.sandbox.apply(*parse(text), namespace=self.namespaces[cluster])
                await self.rests(cluster)

        await together(*map(one, self.namespaces))

    async def rests(self, cluster):
        result = await self.as_a_person(cluster, "wait", "web", "--timeout=60s", code=None)
        assert result.exit_code in (0, 3), result.output

    async def as_a_person(self, cluster, *arguments, code=0):
        flags = ("--kubeconfig", self.sandbox.kubeconfig, "-n", self.namespaces[cluster])
        return await steppin_in_thread(*arguments, *flags, code=code)

    async def status(self, cluster):
        return json.loads((await self.as_a_person(cluster, "status", "web", "-o", "json")).stdout)

    async def abort(self, cluster):
        namespace, patch = self.namespaces[cluster], {"status": {"abort": True}}
        await self.sandbox.client.patch(ROLLOUTS, namespace, "web", patch, subresource="status")
        await self.as_a_person(cluster, "wait", "web", "--timeout=60s", code=3)

    async def measure(self, metric):
        """Lets `WATCHED` run. It fails at the second bad answer."""
        for namespace in self.namespaces.values():
            template = analysis_template("good", f"{metric.url}/{namespace}/good")
            template["spec"]["metrics"][0] |= {"interval": "1s", "failureLimit": 1}
            await self.sandbox.apply(template, namespace=namespace)

    async def steppin(self, *arguments, code=0):
        return await steppin_in_thread(*arguments, "--kubeconfig", self.kubeconfig, code=code)

    async def json(self, *arguments, code=0):
        return json.loads((await self.steppin(*arguments, "-o", "json", code=code)).stdout)

    def cut_off(self, cluster, port):
        """`port` is one on which nothing listens."""
        broken = json.loads(json.dumps(self._contexts))
        (own,) = (each for each in broken["clusters"] if each["name"] == cluster)
        own["cluster"]["server"] = f"https://{LOOPBACK}:{port}"
        write(self.kubeconfig, broken)

    def reconnect(self):
        write(self.kubeconfig, self._contexts)

    async def _add(self, cluster):
        self.namespaces[cluster] = None
        wanted = {"metadata": {"generateName": f"{cluster}-"}}
        namespace = (await self.sandbox.client.create(NAMESPACES, None, wanted))["metadata"]["name"]
        self.namespaces[cluster], group = namespace, "rbac.authorization.k8s.io"
        account = {"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "reader"}}
        binding = {
            "apiVersion": f"{group}/v1",
            "kind": "RoleBinding",
            "metadata": {"name": "reader"},
            "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": ROLE},
            "subjects": [{"kind": "ServiceAccount", "name": "reader", "namespace": namespace}],
        }
        await self.sandbox.apply(account, binding, namespace=namespace)
        (own,) = parse(
            (await self.sandbox.control_plane.kubeconfig_for(namespace, "reader")).read_text()
        )
        context = {"cluster": cluster, "user": cluster, "namespace": namespace}
        for kind, entry in (("clusters", own["clusters"][0]), ("users", own["users"][0])):
            self._contexts[kind].append(entry | {"name": cluster})
        self._contexts["contexts"].append({"name": cluster, "context": context})
