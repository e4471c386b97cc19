"""The commits that `steppin demo` plays."""

from dataclasses import dataclass

from ruamel.yaml import YAML

from steppin.core.argo.template import Template
from steppin.core.pin.approval import Approval


@dataclass(frozen=True)
class StoryCommit:
    message: str = ""
    colour: str = ""
    pin: str | None = None
    revert: bool = False
    """Undo the commit `undoes` with `git revert`, instead of editing the file."""
    undoes: str = "HEAD"
    approved: tuple[str, str] | None = None
    """A pin, and the colour that it is for."""


@dataclass(frozen=True)
class Story:
    title: str
    rollout: str
    pin_key: str
    strategy: str
    services: tuple[str, ...]
    changes: tuple[StoryCommit, ...]

    def manifest(self, change: StoryCommit) -> str:
        annotations = {self.pin_key: change.pin, "approved": self._approval(change)}
        lines = "".join(f'    steppin.dev/{k}: "{v}"\n' for k, v in annotations.items() if v)
        rollout = self._rollout(change.colour, lines and f"  annotations:\n{lines}")
        services = (_SERVICE.format(name=name, app=self.rollout) for name in self.services)
        return "---\n".join([*services, rollout])

    def _rollout(self, colour: str, annotations: str = "") -> str:
        return _ROLLOUT.format(
            name=self.rollout, pin=annotations, colour=colour, strategy=self.strategy
        )

    def _approval(self, change: StoryCommit) -> str | None:
        if change.approved is None:
            return None
        pin, colour = change.approved
        template = Template.of(YAML(typ="safe").load(self._rollout(colour))["spec"]["template"])
        return Approval(pin, template.images, template.id).text


_ROLLOUT = """\
apiVersion: argoproj.io/v1alpha1
kind: Rollout
metadata:
  name: {name}
{pin}spec:
  replicas: 5
  selector:
    matchLabels:
      app: {name}
  template:
    metadata:
      labels:
        app: {name}
    spec:
      containers:
        - name: {name}
          image: {name}:{colour}
  strategy:
{strategy}"""

_SERVICE = """\
apiVersion: v1
kind: Service
metadata:
  name: {name}
spec:
  selector:
    app: {app}
  ports:
    - port: 80
"""

STORIES = {
    "canary": Story(
        title="A canary with four weights and no pause steps",
        rollout="web",
        pin_key="pauseAtStep",
        strategy="""\
    canary:
      steps:
        - setWeight: 20
        - setWeight: 40
        - setWeight: 60
        - setWeight: 80
""",
        services=(),
        changes=(
            StoryCommit("Deploy blue", "blue"),
            StoryCommit("Release green, up to step 1", "green", "1"),
            StoryCommit(revert=True),
            StoryCommit("Release green again", "green", "1"),
            StoryCommit("Promote web to 60%", "green", "60%"),
            StoryCommit("Step back to the start", "green", "0"),
            StoryCommit("Promote web to the last step", "green", "3"),
            StoryCommit("Finish the release", "green"),
        ),
    ),
    "blue-green": Story(
        title="Blue/green: preview, switch, and keep the way back open",
        rollout="api",
        pin_key="pauseAt",
        strategy="""\
    blueGreen:
      activeService: api
      previewService: api-preview
      autoPromotionEnabled: false
      scaleDownDelaySeconds: 2
""",
        services=("api", "api-preview"),
        changes=(
            StoryCommit("Deploy blue, with a standing pin", "blue", "preview"),
            StoryCommit("Preview green", "green", "preview"),
            StoryCommit("Switch traffic to green", "green", "promote"),
            StoryCommit("Let blue's pods go", "green", "scaleDown"),
            StoryCommit("Release red, straight to the switch", "red", "promote"),
            StoryCommit(revert=True),
        ),
    ),
    "approvals": Story(
        title="For a team: a bot changes the image, a person promotes, and the pin stays put",
        rollout="shop",
        pin_key="pauseAtStep",
        strategy="""\
    canary:
      steps:
        - setWeight: 20
        - pause: {}
        - setWeight: 60
        - pause: {}
""",
        services=(),
        changes=(
            StoryCommit("Deploy blue, with a standing pin", "blue", "20%"),
            StoryCommit("Bot: update shop to green", "green", "20%"),
            StoryCommit("Finish the release of shop", "green", "20%", approved=("end", "green")),
            StoryCommit("Bot: update shop to red", "red", "20%", approved=("end", "green")),
            StoryCommit("Promote shop to 60%", "red", "20%", approved=("60%", "red")),
            StoryCommit(revert=True, undoes="HEAD~1"),
            StoryCommit("Bot: update shop to red again", "red", "20%", approved=("60%", "red")),
        ),
    ),
}
