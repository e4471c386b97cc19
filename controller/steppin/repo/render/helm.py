"""Helm: what a chart is made from, how it is rendered, and where it sets a field."""

import json
import posixpath
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from steppin.core.model import Json, quoted
from steppin.core.pin.rolloutpin import API_VERSION, KIND
from steppin.repo.errors import ArgumentError, Place, ProgramFailed, RenderError, RepoError
from steppin.repo.git.tree import Tree, is_under, join, leaves
from steppin.repo.render.kustomize import Kustomize, readable_in, urls_in
from steppin.repo.render.tool import (
    PIN_FIELDS,
    Patch,
    RenderOptions,
    Tool,
    last_word,
    lines_matching,
)
from steppin.repo.yaml.documents import (
    Document,
    KeyPath,
    data_of,
    dig,
    mapping,
    sequence,
    under_key,
)

if TYPE_CHECKING:
    from steppin.repo.render.workspace import Workspace

CHART = "Chart.yaml"
INLINE_VALUES = "inline-values.yaml"

_VALUES, _LOCK = "values.yaml", "Chart.lock"
_LOCAL = "file://"
# A cluster that runs a Rollout has these, and a chart may ask.
_API_VERSIONS = (
    "argoproj.io/v1alpha1",
    *(f"argoproj.io/v1alpha1/{kind}" for kind in ("Rollout", "AnalysisTemplate", "Experiment")),
    API_VERSION,
    f"{API_VERSION}/{KIND}",
)


class Helm(Tool):
    BUILD_FILES = (CHART,)
    OVERRIDES = (
        *("parameters", "releaseName", "valueFiles", "values", "valuesObject", "namespace"),
        *("kubeVersion", "apiVersions", "ignoreMissingValueFiles", "skipCrds", "skipTests"),
        *("skipSchemaValidation", "passCredentials", "version"),
    )
    OWNS_FOLDER = True
    TAKES_VALUES = True
    ADVICE = (
        "Make it render with `helm template`. Give values files with --values or in steppin.yaml."
    )

    def render(self, workspace: "Workspace", options: RenderOptions, overrides: Json) -> str:
        values = [join(self.folder, str(each)) for each in sequence(overrides, "valueFiles")]
        for chart in reversed(options.closure):
            if isinstance(chart, Helm):
                _build_dependencies(workspace, chart)
        if build := overrides.get("build"):
            from steppin.repo.render.remote_charts import with_build

            chart_file = join(self.folder, CHART)
            workspace.write(chart_file, with_build(self.tree.read(chart_file) or b"", build))
        # Argo CD names the release after the Application, without its namespace.
        application = (options.application or "").rpartition("_")[2]
        default = application or posixpath.basename(self.folder) or self.tree.root.name
        release = overrides.get("releaseName") or options.release or _release_name(default)
        if overrides.get("withoutDefaults") and join(self.folder, _VALUES) not in options.values:
            workspace.write(join(self.folder, _VALUES), b"")
        files = [workspace.root / path for path in values or options.values]
        if inline := overrides.get("valuesObject") or overrides.get("values"):
            text = inline if isinstance(inline, str) else json.dumps(inline, ensure_ascii=False)
            files.append(workspace.write(f"../{INLINE_VALUES}", text.encode()))
        versions = sequence(overrides, "apiVersions") or _API_VERSIONS
        arguments = [
            f"--namespace={overrides.get('namespace') or options.namespace or 'default'}",
            *(f"--values={_as_field(str(file))}" for file in files),
            *_parameters(overrides),
            *(
                f"--set-file={_file_parameter(str(name), str(workspace.root / path))}"
                for name, path in sequence(overrides, "files")
            ),
            *(f"--api-versions={each}" for each in versions),
            *(f"--kube-version={each}" for each in filter(None, [overrides.get("kubeVersion")])),
            *["--skip-schema-validation"] * bool(overrides.get("skipSchemaValidation")),
        ]
        output = workspace.run(
            "helm", ["template", *arguments, "--", str(release), "."], self.folder
        )
        for each in sequence(overrides, "postRenderers"):
            workspace.write("../post/all.yaml", output.encode())
            settings = {key: dig(each, key) for key in ("patches", "images")}
            kustomization = json.dumps(settings | {"resources": ["all.yaml"]})
            workspace.write("../post/kustomization.yaml", kustomization.encode())
            output = workspace.run("kustomize", ["build"], "../post")
        return output

    def addresses(self, overrides: Json) -> Iterator[str]:
        yield from (each for each in _repositories(self) if each and not each.startswith(_LOCAL))
        for each in sequence(overrides, "postRenderers"):
            yield from urls_in(dig(each, "patches"))

    def named_paths(self) -> list[str]:
        urls = (str(dig(each, "repository")) for each in sequence(self.data, "dependencies"))
        return [url.removeprefix(_LOCAL) for url in urls if url.startswith(_LOCAL)]

    def reads(self, overrides: Json) -> list[str]:
        paths = [*super().reads(overrides), join(self.folder, _LOCK)]
        with suppress(RepoError):  # A render that needs the lock says what is wrong with it.
            exact = (_exact(self, each) for each in sequence(self.data, "dependencies"))
            paths += [path for path, _ in filter(None, exact)]
        return paths

    def folder_of(self, dependencies: Sequence[str]) -> str:
        """Where the chart that these aliases or names lead to would be in the repository."""
        folder = self.folder
        for each in dependencies:
            folder = Helm(self.tree, folder)._dependency_folder(each)
        return folder

    def _dependency_folder(self, dependency: str) -> str:
        for each in sequence(self.data, "dependencies"):
            if (dig(each, "alias") or dig(each, "name")) == dependency:
                url = str(dig(each, "repository"))
                local = url.removeprefix(_LOCAL) if url.startswith(_LOCAL) else None
                return join(self.folder, local or f"charts/{dig(each, 'name')}")
        return join(self.folder, f"charts/{dependency}")

    def fetches(self) -> bool:
        return bool(dig(self.data, "dependencies"))

    def stands_alone(self) -> bool:
        return bool(dig(self.data, "type") != "library")

    @classmethod
    def enclosing(cls, tree: Tree, path: str) -> str | None:
        """The outermost chart that has a file, since a subchart renders through its parent."""
        charts = [folder for folder in tree.ancestors(path) if is_chart(tree, folder)]
        # Where a kustomization stands beside Chart.yaml, Argo CD takes it.
        charts = [
            each
            for each in charts
            if is_under(path, join(each, "templates")) or not Kustomize(tree, each).build_file
        ]
        if not charts:
            return None
        chart = charts[0]
        for outer in charts[1:]:
            chart = outer if posixpath.dirname(chart) == join(outer, "charts") else chart
        return chart

    def origins(
        self, options: RenderOptions, data: Json, document: Document, field: KeyPath
    ) -> Iterator[Place]:
        tree = self.tree
        under, written = template_of(document)
        chart = self.folder_of(under)
        templates = [join(chart, written)] if written else []
        values = [*values_files(self.folder, options.values), *values_files(chart, ())]
        word, value = last_word(field), dig(data, *field)
        if field and field[-1] in PIN_FIELDS:
            lines = (line for each in templates for line in tree.skim(each).splitlines())
            used = [re.search(r"\.Values\.([\w.]+)", line) for line in lines if word in line]
            dotted = [*filter(None, [options.pin_key]), *(each[1] for each in used if each)]
            for key in map(key_path, dotted):
                found = (
                    each for file in values for each in readable_in(tree, file) if each.node(key)
                )
                yield from (each.place(key) for each in found)
            # A dependency's template is not in the tree, so guess by the key's name.
            guess = rf"(?i)(pin|step|pauseAt)\W+{re.escape(str(value))}"
            yield from lines_matching(tree, values, guess)
        if word:
            spelt = re.escape(value if isinstance(value, str) else json.dumps(value))
            files = (path for each in options.closure for path in tree.files(each.folder))
            defines = (path for path in files if "templates/_" in path)
            yield from lines_matching(
                tree, chain(values, templates, defines), rf"\b{word}\W+{spelt}"
            )
            yield from lines_matching(tree, [*templates, *values], rf"\b{word}\b")
        yield from lines_matching(tree, templates, rf"kind:\s*{re.escape(data['kind'])}")

    def patches(
        self, kind: str, name: str, file: str | None, pin_place: Callable[[], Place]
    ) -> Iterator[Patch]:
        if file and is_under(file, join(self.folder, "templates")):
            problem = "this is a Helm template. Edit the values file instead, with --key."
            raise RepoError(problem, pin_place())
        raise ArgumentError(
            "no value of this chart was found that becomes its pin. Give the key with --key or in "
            "steppin.yaml. `steppin init` adds one to a plain template in this repository."
        )


def is_chart(tree: Tree, folder: str) -> bool:
    return tree.is_file(join(folder, CHART))


def template_of(document: Document) -> tuple[list[str], str]:
    """The dependencies that lead to it, whose names its values are under, and its path there."""
    named = re.search(r"(?m)^# Source: [^/]+/((?:charts/[^/]+/)*)(.+)$", document.span.content)
    return (named[1].split("/")[1::2], named[2].strip()) if named else ([], "")


def values_files(chart: str, given: Sequence[str]) -> list[str]:
    """A chart's values files, with the one that wins first."""
    return [*reversed(given), join(chart, _VALUES)]


def key_path(dotted: str) -> KeyPath:
    r"""Reads a key as `helm --set` does: `rollouts[0].annotations.steppin\.dev/pauseAt`."""
    parts = re.findall(r"\[(\d{1,9})\]|((?:\\.|[^.\[\\])+)", dotted)
    return tuple(int(index) if index else re.sub(r"\\(.)", r"\1", key) for index, key in parts)


def _parameters(overrides: Json) -> list[str]:
    arguments = []
    for parameter in sequence(overrides, "parameters"):
        # The image updater writes `forcestring`, and Argo CD reads either spelling.
        fields = {key.lower(): value for key, value in mapping(parameter).items()}
        value = fields.get("value")
        text = json.dumps(value) if isinstance(value, bool) else "" if value is None else str(value)
        if not (text.startswith("{") and text.endswith("}")):
            text = text.replace("\\,", ",").replace(",", "\\,")
        flag = "--set-string" if fields.get("forcestring") else "--set"
        arguments.append(f"{flag}={fields.get('name')}={text}")
    return arguments


def _build_dependencies(workspace: "Workspace", chart: Helm) -> None:
    folder, dependencies = chart.folder, sequence(chart.data, "dependencies")
    missing = [e for e in dependencies if not _is_vendored(workspace.root / folder / "charts", e)]
    if all(_fetch(workspace, chart, each) for each in missing):
        return
    _refuse_strange_repositories(chart)
    workspace.may_move |= len(chart.named_paths()) < len(dependencies)
    try:
        workspace.run("helm", ["dependency", "build"], folder)
    except ProgramFailed as failure:
        if "no repository definition" not in failure.stderr:
            raise
        # With a Chart.lock, helm wants each repository added. Do that outside the user's own list.
        own = [
            f"--repository-{name}={workspace.root.parent / name}" for name in ("config", "cache")
        ]
        urls = {str(dig(each, "repository")) for each in dependencies}
        for number, url in enumerate(sorted(url for url in urls if url.startswith("http"))):
            workspace.run(
                "helm", ["repo", "add", "--force-update", *own, f"r{number}", url], folder
            )
        workspace.run("helm", ["dependency", "build", *own], folder)


def _refuse_strange_repositories(chart: Tool) -> None:
    """Refuses a dependency that needs a plugin or leaves the repository, in any file."""
    from steppin.repo.render.remote_charts import refuse_plugins

    for url in _repositories(chart):
        if not url.startswith(_LOCAL):
            refuse_plugins(url, chart.place)
        elif leaves(join(chart.folder, url.removeprefix(_LOCAL))):
            raise RenderError(f"the dependency {url} is outside the repository", chart.place)


def _repositories(chart: Tool) -> Iterator[str]:
    for name in (CHART, _LOCK, "requirements.yaml", "requirements.lock"):
        path = join(chart.folder, name)
        data = data_of(chart.tree.show(path), chart.tree.skim(path))
        listed = under_key(data, "dependencies")
        yield from (str(url) for each in listed for url in under_key(each, "repository"))


def _fetch(workspace: "Workspace", chart: Tool, dependency: object) -> bool:
    """Puts it under charts/, if that takes no `helm dependency build`, which caches nothing."""
    from steppin.repo.render.remote_charts import archive

    if exact := _exact(chart, dependency):
        path, address = exact
        # Git usually ignores the archive that the user's own helm left here.
        workspace.write(path, workspace.tree.read(path) or archive(workspace.tree, *address)[0])
    return bool(exact)


def _exact(chart: Tool, dependency: object) -> tuple[str, tuple[str, str, str]] | None:
    """Where a remote dependency of an exact version belongs, and its URL, name and version."""
    from steppin.repo.render.remote_charts import is_exact

    tree, url, name = chart.tree, str(dig(dependency, "repository")), str(dig(dependency, "name"))
    if not url.startswith(("http://", "https://", "oci://")):
        return None
    lock = join(chart.folder, _LOCK)
    locked = sequence(data_of(tree.show(lock), tree.skim(lock)), "dependencies")
    versions = (
        str(dig(each, "version")) for each in (dependency, *locked) if dig(each, "name") == name
    )
    version = next(filter(is_exact, versions), None)
    if version is None or "/" in name:
        return None
    return join(chart.folder, f"charts/{name}-{version}.tgz"), (url, name, version)


def _file_parameter(name: str, path: str) -> str:
    """The value of --set-file. It refuses signs with which helm would read a further file."""
    if "=" in name or "," in name + path or name.endswith("\\"):
        raise RenderError(f"the file parameter {quoted(name)} has = or a comma in it.")
    return f"{name}={path}"


def _as_field(path: str) -> str:
    """Quotes a path for --values, which helm reads as CSV."""
    return '"' + path.replace('"', '""') + '"' if "," in path or '"' in path else path


def _is_vendored(charts: Path, dependency: object) -> bool:
    name, version = dig(dependency, "name"), dig(dependency, "version")
    if str(dig(dependency, "repository")).startswith(_LOCAL):
        return False
    return (charts / str(name)).is_dir() or (charts / f"{name}-{version}.tgz").is_file()


def _release_name(name: str) -> str:
    return re.sub(r"[^a-z0-9]+", "-", name.lower())[:53].strip("-") or "release"
