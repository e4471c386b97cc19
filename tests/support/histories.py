"""Repositories of many targets with a history of releases, in the four usual shapes.

`helm` has one chart, and an ApplicationSet that reads a values file for each target. `elements` has
the values in the ApplicationSet's list. `kustomize` has an overlay for each, and `plain` a file.
"""

import os
import re
import shutil
import subprocess
import time

from tests.support.yaml_text import canary, rollout

SHAPES = ("helm", "elements", "kustomize", "plain")
URL = "https://git.example.test/shop/deploy"
STRATEGY = canary("- setWeight: 20\n- pause: {}\n- setWeight: 60\n- pause: {}\n")
PINS = """\
  annotations:
    steppin.dev/pauseAtStep: {{ .Values.pin | quote }}
    {{- with .Values.approved }}
    steppin.dev/approved: {{ quote . }}
    {{- end }}
"""
APPLICATION_SET = """\
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata:
  name: all
spec:
  goTemplate: true
  generators:
{generator}
  template:
    metadata:
      name: "{{{{.app}}}}-{{{{.env}}}}"
      labels: {{env: "{{{{.env}}}}"}}
    spec:
      destination:
        name: "{{{{.env}}}}"
        namespace: shop
      source:
        repoURL: {url}
        path: chart
        helm:
          releaseName: web
          {values}
"""


class Fleet:
    def __init__(self, root, shape, apps, envs=("dev", "staging", "prod"), *, pinned=True):
        self.root, self._shape, self._pinned = root, shape, pinned
        self.state = {(f"app{n}", env): ("v1", "") for n in range(apps) for env in envs}
        self._commits = []
        self.commit(self._shared() | self._own(self.state))

    def made(self, finished, *, bot=0):
        """After some `finished` releases, one more is in flight in prod, and has ended elsewhere.

        A `bot` then commits that many tags to app0 in dev, none of which is promoted.
        """
        for number in range(2, finished + 3):
            for app, env in self.state:
                self.move(app, env, f"v{number}")
                if self._pinned and (env != "prod" or number < finished + 2):
                    self.move(app, env, f"v{number}", f"end {app}:v{number}")
        for number in range(bot):
            self.move("app0", "dev", f"build{number}")
        return self.written()

    def written(self):
        """Makes the repository, with the commits so far."""
        self.root.mkdir(exist_ok=True)
        self.git("init", "-b", "main")
        self.git("fast-import", input="".join(self._commits).encode())
        self.git("reset", "--hard")
        return self

    def git(self, *arguments, **options):
        subprocess.run(
            ["git", *arguments], cwd=self.root, check=True, capture_output=True, **options
        )

    def substitute(self, path, pattern, text):
        """Edits the working tree, and says whether that changed anything."""
        file = self.root / path
        before = file.read_text() if file.exists() else ""
        after = re.sub(pattern, text, before)
        return after != before and bool(file.write_text(after))

    def tag(self, app, env, tag):
        """Gives one target a new tag in the working tree."""
        self.state[app, env] = tag, self.state[app, env][1]
        for path, text in self._own([(app, env)]).items():
            (self.root / path).write_text(text)

    def move(self, app, env, tag, approval=None):
        self.state[app, env] = tag, approval or self.state[app, env][1]
        self.commit(self._own([(app, env)]))

    def commit(self, files):
        moment = int(time.time()) - 10**7 + len(self._commits)
        head = f"commit refs/heads/main\ncommitter bot <bot@example.test> {moment} +0000\n"
        blobs = (f"M 644 inline {path}\ndata {len(text)}\n{text}\n" for path, text in files.items())
        self._commits.append("".join([head, "data 4\nMove\n", *blobs]))

    def _shared(self):
        settings = f"repositories: [{URL}]\nbind: images\n"
        settings += "policy:\n  - {match: env=prod, after: env=staging}\n"
        if self._shape in ("kustomize", "plain"):
            settings += "targets:\n  - name: t-{app}-{env}\n    path: apps/{app}/{env}\n"
            return {"steppin.yaml": settings}
        name, image = '"{{ .Values.app }}"', "{{ .Values.app }}:{{ .Values.tag }}"
        web = rollout(None, image, name=name, strategy=STRATEGY, replicas="{{ .Values.replicas }}")
        files = {
            "steppin.yaml": settings,
            "chart/Chart.yaml": "apiVersion: v2\nname: web\nversion: 1.0.0\n",
            "chart/values.yaml": "replicas: 5\n",
            "chart/templates/web.yaml": web.replace("spec:\n", PINS * self._pinned + "spec:\n", 1),
        }
        generator = f"    - git: {{repoURL: '{URL}', files: [{{path: 'values/*/*.yaml'}}]}}"
        values = 'valueFiles: ["/values/{{.env}}/{{.app}}.yaml"]'
        deployer = APPLICATION_SET.format(generator=generator, url=URL, values=values)
        return files | {"argocd/all.yaml": deployer}

    def _own(self, targets):
        if self._shape == "elements":
            rows = (self._values(each).replace("\n", "\n        ").strip() for each in self.state)
            generator = "  - list:\n      elements:" + "".join(f"\n      - {e}" for e in rows)
            keys = ("app", "tag", *["pin", "approved"] * self._pinned)
            values = "valuesObject:" + "".join(f'\n{" " * 12}{k}: "{{{{.{k}}}}}"' for k in keys)
            deployer = APPLICATION_SET.format(generator=generator, url=URL, values=values)
            return {"argocd/all.yaml": deployer}
        return {path: text for each in targets for path, text in self._files(*each).items()}

    def _values(self, target):
        (app, env), (tag, approval) = target, self.state[target]
        pins = f'pin: "20%"\napproved: "{approval}"\n' * self._pinned
        return f"tag: {tag}\napp: {app}\nenv: {env}\n{pins}"

    def _files(self, app, env):
        tag, approval = self.state[app, env]
        pin, approved = "20%" if self._pinned else None, {"approved": approval} if approval else {}
        web = rollout(pin, f"{app}:{tag}", name=app, strategy=STRATEGY, **approved)
        if self._shape == "helm":
            return {f"values/{env}/{app}.yaml": self._values((app, env))}
        if self._shape == "plain":
            return {f"apps/{app}/{env}/web.yaml": web}
        overlay = f"resources: [../base]\nimages:\n  - name: {app}\n    newTag: {tag}\n"
        patch = {f"apps/{app}/{env}/pin.yaml": web.partition("spec:")[0]} if pin else {}
        return patch | {
            f"apps/{app}/base/kustomization.yaml": "resources: [web.yaml]\n",
            f"apps/{app}/base/web.yaml": rollout(None, app, name=app, strategy=STRATEGY),
            f"apps/{app}/{env}/kustomization.yaml": overlay
            + "patches: [{path: pin.yaml}]\n" * bool(pin),
        }


class Renders:
    """Puts a helm and a kustomize first on the PATH that note each render, and what it cost."""

    def __init__(self, folder, setenv):
        self._notes, programs = folder / "renders", folder / "counting"
        programs.mkdir(), self._notes.mkdir()
        for name, verb in (("helm", "template"), ("kustomize", "build")):
            program = shutil.which(name)
            (programs / name).write_text(
                f'#!{shutil.which("bash")}\n[ "$1" = {verb} ] || exec "{program}" "$@"\n'
                f'"{program}" "$@"\ncode=$? LC_ALL=C\n'
                f'times > "{self._notes}/$$-$RANDOM"\nexit $code\n'
            )
            (programs / name).chmod(0o755)
        setenv("PATH", f"{programs}{os.pathsep}{os.environ['PATH']}")

    def seconds(self):
        """The CPU of those that are not yet `taken`: that of noting them, and their own."""
        notes = [each.read_text().splitlines() for each in self._notes.iterdir()]
        times = (re.findall(r"(\d+)m([\d.]+)s", " ".join(e[n] for e in notes)) for n in (0, 1))
        return [sum(60 * int(minutes) + float(rest) for minutes, rest in each) for each in times]

    def taken(self):
        """How many there were since it was last asked."""
        return len([each.unlink() for each in [*self._notes.iterdir()]])
