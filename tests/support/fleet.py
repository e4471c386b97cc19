"""A repository whose clusters are namespaces of the sandbox, read with the shipped role alone."""

import asyncio
import json
import sys
import tempfile
from functools import partial
from pathlib import Path

from steppin.kube.resources import NAMESPACES
from steppin.sandbox.kinds import ROLLOUTS
from steppin.sandbox.ports import LOOPBACK
from steppin.sandbox.process import Process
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
        self.folders = {}
        """For a cluster whose web.yaml is not in the folder of its name."""
        self.edit = lambda text: text
        """What the clusters do to a manifest on its way in."""

    async def add(self, *clusters):
        (role,) = (each for each in printed() if each["metadata"]["name"] == ROLE)
        await self.sandbox.apply(role)
        await together(*map(self._add, clusters))
        write(self.kubeconfig, self._contexts)
        return self

    def config(self, *rules):
        clusters = {c: {"context": c, "labels": {"env": c.split("-")[0]}} for c in self.namespaces}
        targets = [
            {"name": c, "path": self.folders.get(c, c), "cluster": c} for c in self.namespaces
        ]
        settings = {"clusters": clusters, "targets": targets, "policy": list(rules)}
        return {"steppin.yaml": json.dumps(settings, indent=1)}

    def everywhere(self, text):
        return {f"{self.folders.get(each, each)}/web.yaml": text for each in self.namespaces}

    async def commit(self, files):
        self.repo.commit(files)
        await self.sync()

    async def sync(self):
        """Applies what has changed at HEAD, and waits for each release to rest."""

        texts = {
            each: self.edit(self.repo.git("show", f"HEAD:{self.folders.get(each, each)}/web.yaml"))
            for each in self.namespaces
        }
        changed = [each for each, text in texts.items() if self._synced.get(each) != text]
        self._synced = texts
        for cluster in changed:
            await self.sandbox.apply(*parse(texts[cluster]), namespace=self.namespaces[cluster])
        for cluster in changed:
            await self.rests(cluster)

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


class HostedFleet(Fleet):
    """Its origin is on Gitea, where the bot proposes and the reviewer does all else."""

    def __init__(self, sandbox, repo, gitea, monkeypatch):
        super().__init__(sandbox, repo)
        self.forge = gitea.repository()
        repo.git("remote", "add", "origin", self.forge.clone_url)
        monkeypatch.setenv("STEPPIN_FORGE_TOKEN", self.forge.token)

    async def commit(self, files):
        self.push(files)
        await self.sync()

    def push(self, files):
        self.repo.commit(files)
        self.repo.git("push", "-q", self.forge.reviewer_url, "HEAD:main")

    def open(self, branch, files, *, fork=False):
        """A person's pull request, by its number."""
        home = self.forge.fork if fork else self.forge
        self.repo.git("switch", "-qc", branch)
        self.repo.commit(files)
        self.repo.git("push", "-q", home.reviewer_url, branch)
        self.repo.git("switch", "-q", "main")
        return self.forge.open(f"{home.full_name.partition('/')[0]}:{branch}")["number"]

    async def merge(self, pull_request, style="merge"):
        await asyncio.to_thread(self.forge.merge, pull_request["number"], style)
        await self.pull()

    async def pull(self):
        self.repo.git("pull", "-q", "--ff-only", self.forge.reviewer_url, "main")
        await self.sync()

    async def propose(self, *arguments, code=0):
        """What it did with each pull request, and each target's verdict."""
        said = await self.json("propose", "--forge=gitea", *arguments, code=code)
        self.verdicts = {each["target"]: each for each in said["targets"]}
        self.pull_requests, self.statuses = said["pullRequests"], said["statuses"]
        return [(each["action"], each["title"]) for each in self.pull_requests]

    def watcher(self, *arguments, **environment):
        """`propose --watch`, in a clone of its own."""
        clone = Path(tempfile.mkdtemp(dir=self.repo.root.parent))
        self.repo.git("clone", "-qn", self.forge.reviewer_url, str(clone))
        self.repo.git("-C", str(clone), "remote", "set-url", "origin", self.forge.clone_url)
        command = (sys.executable, "-m", "steppin", "propose", "--watch", "--forge=gitea")
        command += ("--kubeconfig", self.kubeconfig, *arguments)
        return Process(command, clone / "watch.log", environment=environment, folder=clone)

    def titles(self, state="open"):
        return [each["title"] for each in self.forge.pull_requests(state)]
