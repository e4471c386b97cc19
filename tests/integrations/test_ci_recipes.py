"""The Action, the GitLab jobs and the chart's `propose`. Their own scripts run, on a real Gitea."""

import asyncio
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from jsonschema import Draft7Validator

from steppin.cluster.resources import ROLLOUT_PINS, ROLLOUTS
from steppin.kube.errors import Denied
from steppin.kube.resources import Resource
from steppin.sandbox.ports import LOOPBACK, reserved_port
from steppin.sandbox.process import Process
from steppin.sandbox.readiness import answers_ok
from steppin.sandbox.waiting import eventually
from tests.support.files import EXAMPLES, ROOT, documents, only, outside, parse, run
from tests.support.yaml_text import canary, rollout

(ACTION,) = documents(ROOT / "action.yml")
(REVIEW,) = documents(EXAMPLES / "gitlab/steppin.gitlab-ci.yml")
(SCHEDULE,) = documents(EXAMPLES / "gitlab/steppin-propose.gitlab-ci.yml")
PIPELINE = REVIEW | SCHEDULE
PODS = Resource("", "v1", "pods", "Pod")
BIN = Path(sys.executable).parent
FILE = "app/web.yaml"
STRAY = rollout("20%", name="other").replace("kind: Rollout", "kind: rollout")


class Project:
    """A clone, and jobs that run in it. Gitea gets the repository only if a test needs that."""

    def __init__(self, server, repo):
        self.server, self.repo, self.forge = server, repo, None
        self.name = "reviewer/absent"
        self.temp = repo.root.parent / "runner"
        self.temp.mkdir()
        # In place of the Action's first step, which needs a package index.
        (self.temp / "steppin").symlink_to(BIN.parent)
        repo.git("remote", "add", "origin", f"{server.url}/{self.name}.git")

    def publish(self):
        self.forge = self.server.repository()
        self.name = self.forge.full_name
        self.repo.git("remote", "set-url", "origin", self.forge.clone_url)
        self.repo.git("push", "-q", "--all", self.forge.reviewer_url)

    def branch(self, branch, *versions):
        self.repo.git("checkout", "-qB", branch)
        self.repo.commit(*versions)
        self.repo.git("update-ref", f"refs/remotes/origin/{branch}", "HEAD")
        return self.repo.git("rev-parse", "HEAD")

    def run(self, *command, code=0, cwd=None, **variables):
        """With none of the variables of the CI system that may be running this test."""
        environment = {
            "PATH": f"{BIN}{os.pathsep}{os.environ['PATH']}",
            "HOME": str(self.temp),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
        }
        done = subprocess.run(
            command,
            cwd=cwd or self.repo.root,
            env=environment | {name: str(value) for name, value in variables.items()},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=120,
            check=False,
        )
        assert done.returncode == code, done.stdout
        assert self.server.token not in done.stdout
        return done.stdout

    @property
    def it_is_gitea(self):
        return {
            "GITEA_ACTIONS": "true",
            "GITHUB_SERVER_URL": self.server.url,
            "GITHUB_REPOSITORY": self.name,
        }

    def action(self, event, payload=None, *, base="", number=0, code=0, **inputs):
        """Runs its last step as a runner would, and gives the log."""
        values = {
            "github.token": self.server.token,
            "github.repository": self.name,
            **{f"github.event.{event}.{key}": value for key, value in (payload or {}).items()},
        }

        def evaluated(text):
            if not (expression := re.fullmatch(r"\$\{\{ (.*) }}", text)):
                return text
            left, *right = (values.get(each, "") for each in expression[1].split(" == "))
            return json.dumps(left == right[0]) if right else left

        assert inputs.keys() <= ACTION["inputs"].keys()
        for name, desired in ACTION["inputs"].items():
            values[f"inputs.{name}"] = inputs.get(name, evaluated(desired["default"]))
        step = ACTION["runs"]["steps"][-1]
        (self.temp / "summary").write_text("")
        return self.run(
            *("bash", "-eo", "pipefail", "-c", step["run"]),
            code=code,
            cwd=self.repo.root / evaluated(step["working-directory"]),
            **{name: evaluated(value) for name, value in step["env"].items()},
            **self.it_is_gitea,
            RUNNER_TEMP=self.temp,
            GITHUB_STEP_SUMMARY=self.temp / "summary",
            GITHUB_EVENT_NAME=event,
            GITHUB_BASE_REF=base,
            GITHUB_REF=f"refs/pull/{number}/merge" if number else "refs/heads/main",
        )

    def review(self, number, *, fork=False, **options):
        head = {"head.repo.full_name": "someone/else" if fork else self.name}
        return self.action("pull_request", head, base="main", number=number, **options)

    @property
    def summary(self):
        return (self.temp / "summary").read_text()

    def job(self, name, **variables):
        script = "\n".join(PIPELINE[name]["script"])
        return self.run("sh", "-ec", script, TMPDIR=self.temp, **self.it_is_gitea, **variables)

    def comments(self, number):
        return [each["body"] for each in self.forge.comments(number)]

    def proposed_pins(self):
        """The annotations that the one open pull request has."""
        (opened,) = self.forge.pull_requests()
        self.repo.git("fetch", "-q", self.forge.reviewer_url, opened["head"]["ref"])
        (proposed,) = parse(self.repo.git("show", f"FETCH_HEAD:{FILE}"))
        return " ".join(proposed["metadata"]["annotations"].values())


@pytest.fixture
def project(gitea, repo):
    return Project(gitea, repo)


def at(pin, image="web:2"):
    return {FILE: rollout(pin, image)}


@pytest.fixture
def promotion(project):
    """The number of a pull request from 20% to 80%, in two commits."""
    project.branch("main", at("20%", "web:1"), at("20%"))
    project.branch("promote", at("40%"), at("80%"))
    project.publish()
    return project.forge.open("promote")["number"]


@pytest.fixture
def queued(project):
    """A queue for the branch prod: 40% is ahead, and two rebased commits go on to 100%."""
    source = {"repoURL": project.repo.git("remote", "get-url", "origin"), "path": "app"}
    applications = {
        f"{branch}.yaml": json.dumps(
            {
                "apiVersion": "argoproj.io/v1alpha1",
                "kind": "Application",
                "metadata": {"name": f"follows-{branch}"},
                "spec": {"source": source | {"targetRevision": branch}},
            }
        )
        for branch in ("main", "prod")
    }
    project.branch("prod", applications | at("20%", "web:1"), at("20%"))
    project.repo.git("checkout", "-q", "--detach")
    project.repo.commit(at("40%"), at("80%"), at("end"))
    return project.repo.git("rev-parse", "HEAD~2")


def assert_is_the_queued_plan(text):
    assert "40% → 100%" in text
    assert "follows-prod" in text
    assert "follows-main" not in text.replace("follows-main deploys this file", "")


@pytest.fixture(scope="module")
def chart():
    """What the example's values add, and the role that they bind."""
    values = f"--values={EXAMPLES / 'propose/values.yaml'}"
    every = parse(run("helm", "template", ROOT / "manifests/chart", "-nsteppin-propose", values))
    return [e for e in every if e["metadata"]["name"] in ("steppin-propose", "steppin-reader")]


@pytest.fixture(scope="module")
async def reader(sandbox, chart):
    """The kubeconfig of the chart's account for `propose`, which has only the shipped role."""
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    metadata = {"name": "steppin-propose", "labels": labels}
    namespace = {"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}
    manifests = json.dumps({"apiVersion": "v1", "kind": "List", "items": [namespace, *chart]})
    kubectl = "kubectl", f"--kubeconfig={sandbox.kubeconfig}", f"--cache-dir={sandbox.folder}/cache"
    arguments = "apply", "--validate=strict", "--warnings-as-errors", "-f", "-"
    await asyncio.to_thread(run, *kubectl, *arguments, stdin=manifests)
    return await sandbox.control_plane.kubeconfig_for("steppin-propose", "steppin-propose")


@pytest.fixture(scope="module")
async def held(sandbox, steppin):
    """The versions of a file whose last one the cluster holds at 20%."""
    namespace = "ci-recipes"
    await sandbox.create_namespace(namespace)
    first = rollout("20%", strategy=canary("- setWeight: 20\n- setWeight: 40\n"))
    first = first.replace("metadata:\n", f"metadata:\n  namespace: {namespace}\n", 1)
    versions = first, first.replace("web:1", "web:2")

    async def reason():
        pin = await sandbox.client.find(ROLLOUT_PINS, namespace, "web") or {}
        return [each["reason"] for each in pin.get("status", {}).get("conditions", ())][-1:]

    for text, wanted in zip(versions, ("FirstDeploy", "Held"), strict=True):
        await sandbox.apply(*parse(text))
        await eventually(reason, [wanted].__eq__, what=wanted)
    yield [{FILE: text} for text in versions]
    await sandbox.client.delete(ROLLOUTS, namespace, "web")


def test_the_workflows_pass_actionlint_with_the_actions_inputs(repo):
    shutil.copy(ROOT / "action.yml", repo.root)
    workflows = {
        f".github/workflows/{path.name}": path.read_text().replace("OWNER/steppin@TAG", "./")
        for path in (EXAMPLES / "github").iterdir()
    }
    repo.write(workflows)
    assert run("actionlint", *workflows) == ""


def test_no_script_of_the_action_has_an_expression_in_it():
    assert [step["name"] for step in ACTION["runs"]["steps"] if "${{" in step["run"]] == []


def test_the_pipeline_fits_gitlabs_schema():
    Draft7Validator(json.loads(outside("GITLAB_CI_SCHEMA").read_text())).validate(PIPELINE)


def test_the_action_comments_unless_the_pull_request_is_a_forks(project, promotion):
    project.review(promotion, fork=True)
    assert "20% → 80%" in project.summary
    assert project.comments(promotion) == []

    project.review(promotion)
    (comment,) = project.comments(promotion)
    assert "20% → 80%" in comment


@pytest.mark.parametrize(
    "fault",
    [
        {"app/other.yaml": rollout("9", name="other")},
        {"app/other.yaml": rollout("20%", name="other") + "x: ["},
        {"app/other.yaml": STRAY},
        {
            "other/kustomization.yaml": "resources: [absent.yaml, web.yaml]",
            "other/web.yaml": rollout("20%"),
        },
    ],
    ids=["pin", "yaml", "stray", "render"],
)
def test_a_fault_fails_only_the_pull_request_that_makes_it(project, fault):
    project.branch("main", at("20%", "web:1"), at("20%"))
    project.branch("break", fault)
    assert "::error file=" in project.review(1, fork=True, code=1)

    project.branch("main")
    mended = dict.fromkeys(fault)
    for change, words in ((at("40%"), "20% → 40%"), (at("20%", "web:1"), "Rollback"), (mended, "")):
        project.repo.git("checkout", "-q", "main")
        project.branch("change", change)
        assert "::error" not in project.review(1, fork=True)
        assert words in project.summary


def test_a_finding_is_marked_by_its_path_from_the_root(project):
    project.branch("main", at("20%"))
    project.branch("promote", at("9"))
    log = project.review(1, fork=True, code=1, **{"working-directory": "app"})
    assert f"::error file={FILE}," in log
    assert "Do not merge" in project.summary


def test_the_action_plans_a_merge_group_from_what_is_ahead_of_it(project, queued):
    project.action("merge_group", {"base_ref": "refs/heads/prod", "base_sha": queued})
    assert_is_the_queued_plan(project.summary)


def test_the_action_refuses_what_it_cannot_review(project):
    tip = project.branch("main", at("20%"))
    assert "::error::The command" in project.action("pull_request_target", base="main", code=2)
    assert "::error::The command" in project.review(1, command="plan", code=2)
    (project.repo.root / ".git/shallow").write_text(f"{tip}\n")
    assert "fetch-depth: 0" in project.review(1, code=2)


def test_with_a_kubeconfig_the_action_fails_a_raise_that_the_cluster_refutes(project, held, reader):
    project.branch("main", *held, {FILE: held[-1][FILE].replace("web:2", "web:3")})
    project.branch("promote", project.repo.edit(FILE, '"20%"', '"40%"'))
    project.review(1, fork=True, kubeconfig=reader.read_text(), code=1)
    assert "the cluster runs web:2" in project.summary
    assert list(project.temp.glob("kubeconfig*")) == []


def test_the_action_proposes_and_warns_of_the_default_token(project, held, reader):
    project.branch("main", *held)
    project.publish()
    arguments = "--base\n  main\n\n--dry-run\n"
    log = project.action(
        "schedule", command="propose", kubeconfig=reader.read_text(), arguments=arguments
    )
    assert "::warning::" in log
    assert "40%" in log
    assert project.forge.pull_requests() == []


def test_gitlabs_plan_comments_if_it_has_a_token(project, promotion):
    variables = {"CI_MERGE_REQUEST_IID": promotion, "CI_MERGE_REQUEST_TARGET_BRANCH_NAME": "main"}
    assert "20% → 80%" in project.job("steppin-plan", **variables)
    project.job("steppin-plan", **variables, STEPPIN_FORGE_TOKEN=project.server.token)
    (comment,) = project.comments(promotion)
    assert "20% → 80%" in comment


def test_gitlabs_plan_joins_a_branchs_pipeline_and_starts_none(project, promotion):
    assert {job["stage"] for job in REVIEW.values()} == {".post"}
    project.job(
        "steppin-plan",
        CI_DEFAULT_BRANCH="main",
        CI_PROJECT_PATH=project.name,
        CI_OPEN_MERGE_REQUESTS=f"{project.name}!{promotion}",
        STEPPIN_FORGE_TOKEN=project.server.token,
    )
    (comment,) = project.comments(promotion)
    assert "20% → 80%" in comment


def test_gitlabs_plan_in_a_train_is_from_what_is_ahead_of_it(project, queued):
    log = project.job(
        "steppin-plan",
        CI_MERGE_REQUEST_TARGET_BRANCH_NAME="prod",
        CI_MERGE_REQUEST_TARGET_BRANCH_SHA=queued,
    )
    assert_is_the_queued_plan(log)


def test_gitlabs_schedule_proposes_from_a_project_of_its_own(project, held, reader):
    project.branch("main", *held)
    project.publish()
    project.name = "ops/schedules"
    project.job(
        "steppin-propose",
        STEPPIN_REPOSITORY=project.forge.clone_url,
        STEPPIN_FORGE_TOKEN=project.server.token,
        STEPPIN_KUBECONFIG=reader,
    )
    assert "40%" in project.proposed_pins()


async def test_the_charts_pod_clones_and_proposes_and_stores_no_token(project, held, reader, chart):
    project.branch("main", *held)
    project.publish()
    (container,) = only(chart, "Deployment")["spec"]["template"]["spec"]["containers"]
    token, trace, log = (project.temp / name for name in ("token", "trace", "log"))
    token.write_text(f"{project.server.token}\n")
    variables = {"REPOSITORY": project.forge.clone_url, "STEPPIN_FORGE_TOKEN_FILE": str(token)}
    assert variables.keys() == {each["name"] for each in container["env"]}
    variables |= {"KUBECONFIG": str(reader), "GIT_TRACE": str(trace)}
    variables["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    (project.temp / "clone/left-by-the-last-container").mkdir(parents=True)
    with reserved_port() as port:
        here = ("--forge=gitea", f"--probe-port={port}", f"--bind-address={LOOPBACK}")
        command = (*container["command"], *container["args"], *here)
        async with Process(command, log, environment=variables, folder=project.temp) as pod:
            ready = container["readinessProbe"]["httpGet"]["path"]
            await eventually(lambda: answers_ok(f"http://{LOOPBACK}:{port}{ready}"))
            assert await pod.stop() == 0
    assert "40%" in project.proposed_pins()
    assert b"STEPPIN_FORGE_TOKEN_FILE" in trace.read_bytes()
    for file in (trace, log, project.temp / "clone/.git/config"):
        assert project.server.token.encode() not in file.read_bytes()


@pytest.mark.usefixtures("reader")
async def test_the_charts_pod_is_restricted(sandbox, chart):
    spec = only(chart, "Deployment")["spec"]["template"]["spec"]
    pod = {"metadata": {"name": "trial"}, "spec": spec}
    await sandbox.client.create(PODS, "steppin-propose", pod, dry_run=True)
    pod["spec"] = spec | {"securityContext": {}}
    with pytest.raises(Denied, match='violates PodSecurity "restricted'):
        await sandbox.client.create(PODS, "steppin-propose", pod, dry_run=True)
