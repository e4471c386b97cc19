"""Flux's Kustomization and HelmRelease."""

import base64
import hashlib
import posixpath
from collections.abc import Iterable

from steppin.core.model import Json, digest, quoted
from steppin.repo.deployers.context import Context, NotRead, text, unread_entry
from steppin.repo.errors import RepoError
from steppin.repo.render.mounts import ELSEWHERE, remote_chart
from steppin.repo.render.renderers import Renderer
from steppin.repo.sources.environments import nearest_paths
from steppin.repo.sources.manifests import Manifest, location, skim_objects
from steppin.repo.sources.source import Deployer, Source
from steppin.repo.yaml.documents import data_of, dig, mapping, merged_maps, sequence


def read_flux(data: Json, context: Context) -> Deployer:
    reader, spec = _Reader(context), mapping(data, "spec")
    is_release = data["kind"] == "HelmRelease"
    try:
        entry = reader.release(data) if is_release else reader.kustomization(spec)
    except RepoError as error:
        entry = unread_entry(error) | {"spec": spec}
    remote = text(dig(spec, "kubeConfig", "secretRef", "name")).removesuffix("-kubeconfig")
    destination = text(spec.get("targetNamespace")) or (context.namespace if is_release else "")
    entry |= {"gaps": reader.gaps, "encrypted": reader.encrypted, "artifact": reader.artifact}
    # A HelmRelease gets its values from whatever applies it, and a Kustomization from its source.
    if suspended := _if_suspended(data) or (context.suspended if is_release else reader.suspended):
        entry["suspended"] = suspended
    common = {key: mapping(spec, "commonMetadata", key) for key in ("labels", "annotations")}
    if any(common.values()):
        entry["commonMetadata"] = {key: each for key, each in common.items() if each}
    return context.deployer(data, remote or context.cluster, destination, [entry], reader.uses)


class _Reader:
    def __init__(self, context: Context) -> None:
        self._context = context
        self.artifact: tuple[str, str] | None = None
        """Where its source is this repository, the top of that and its `ignore`."""
        self.suspended: str | None = None
        """Its GitRepository, if that fetches no commit."""
        self.uses: list[str] = []
        """The files in which it found what the object refers to."""
        self.gaps: list[str] = []
        self.encrypted: list[str] = []
        """So that a change to what it cannot read is a change to the entry."""

    def kustomization(self, spec: Json) -> Json:
        path = text(spec.get("path"))
        root = self._root(mapping(spec, "sourceRef"), path)
        settings = {key: spec.get(key) for key in ("images", "patches", "namePrefix", "nameSuffix")}
        settings["namespace"] = spec.get("targetNamespace")
        settings["ignoreMissingComponents"] = spec.get("ignoreMissingComponents")
        components = (text(each) for each in sequence(spec, "components"))
        return {
            "path": self._context.inside(root, path),
            "kustomize": {key: value for key, value in settings.items() if value},
            "components": [self._context.inside(root, path, each) for each in components],
            "flux": self._variables(mapping(spec, "postBuild")),
        }

    def release(self, data: Json) -> Json:
        spec, name = mapping(data, "spec"), text(dig(data, "metadata", "name"))
        prefix = text(spec.get("targetNamespace"))
        helm = {
            "releaseName": _shortened(
                text(spec.get("releaseName")) or (f"{prefix}-{name}" if prefix else name)
            ),
            "postRenderers": [dig(each, "kustomize") for each in sequence(spec, "postRenderers")],
            **self._values(spec),
        }
        reference, chart = mapping(spec, "chartRef"), mapping(spec, "chart", "spec")
        if reference.get("kind") == "OCIRepository":
            source = mapping(self._needed(reference).data, "spec")
            versions = (dig(source, "ref", key) for key in ("digest", "semver", "tag"))
            version = text(next(filter(None, versions), ""))
            root = path = remote_chart(text(source.get("url")), "", version, with_digest=True)
        else:
            chart = mapping(self._needed(reference).data, "spec") if reference else chart
            reference, written = mapping(chart, "sourceRef"), text(chart.get("chart"))
            if reference.get("kind") == "HelmRepository":
                url = text(dig(self._needed(reference).data, "spec", "url"))
                root = path = remote_chart(url, written, text(chart.get("version")))
            else:
                root = self._root(reference, written)
                path = self._context.inside(root, written)
        if files := sequence(chart, "valuesFiles"):
            helm["valueFiles"] = [f"/{each}" for each in files]
            helm["ignoreMissingValueFiles"] = chart.get("ignoreMissingValuesFiles")
            helm["withoutDefaults"] = True
            helm["unknownBuild"] = "generation"
        by_revision = chart.get("reconcileStrategy") == "Revision"
        if self.artifact and by_revision:
            helm["unknownBuild"] = "commit"
        packaged = self.artifact is not None and not by_revision
        return {"path": path, "root": root, "helm": helm, "packaged": packaged}

    def _root(self, reference: Json, path: str) -> str:
        context, title = self._context, _title(reference)
        source = self._find(reference)
        if source is None:
            if context.tree.is_folder(context.inside("", path)):
                self.artifact = "", ""
                return ""
            raise NotRead(f"neither its {title} nor its path is in this repository.")
        spec = mapping(source.data, "spec")
        url, ref = text(spec.get("url")), mapping(spec, "ref")
        revisions = (ref.get(key) for key in ("commit", "name", "semver", "tag", "branch"))
        root = context.root_of(url, text(next(filter(None, revisions), "")))
        if root is None:
            raise NotRead(
                f"its {title} is another source, {quoted(url, 200)}. If that is made from this "
                "repository, list it under `repositories` in steppin.yaml."
            )
        self.artifact, self.suspended = (root, text(spec.get("ignore"))), _if_suspended(source.data)
        return root

    def _variables(self, post_build: Json) -> Json:
        variables, missing = dict[str, str](), []
        for reference in map(mapping, sequence(post_build, "substituteFrom")):
            if (found := self._contents(reference)) is None:
                missing.append(_title(reference))
            variables |= found or {}
        variables |= {key: text(each) for key, each in mapping(post_build, "substitute").items()}
        one_line = {key: value.replace("\n", "") for key, value in variables.items()}
        substitutes = variables or missing or post_build.get("substituteStrategy") == "Always"
        return {"variables": one_line, "missing": missing} if substitutes else {}

    def _values(self, spec: Json) -> Json:
        values: Json = {}
        parameters = []
        for reference in map(mapping, sequence(spec, "valuesFrom")):
            key = text(reference.get("valuesKey")) or "values.yaml"
            found = (self._contents(reference) or {}).get(key)
            if found is None:
                self.gaps.append(f"the values in {_title(reference)}, which Git does not have")
            elif path := reference.get("targetPath"):
                is_quoted = len(found) > 1 and found[0] == found[-1] and found[0] in "'\""
                value = found[1:-1] if is_quoted else found
                parameters.append({"name": path, "value": value, "forceString": is_quoted})
            else:
                values = merged_maps(values, mapping(data_of(_title(reference), found)))
        values = merged_maps(values, mapping(spec, "values"))
        return {"valuesObject": values, "parameters": parameters}

    def _contents(self, reference: Json) -> dict[str, str] | None:
        found = self._find(reference)
        if found is None:
            return None
        if "sops" in found.data:
            self.encrypted.append(digest(found.data))
            return None
        data = {key: text(value) for key, value in mapping(found.data, "data").items()}
        if found.kind != "Secret":
            return data
        try:
            data = {key: base64.b64decode(value).decode() for key, value in data.items()}
        except ValueError:
            return None
        return data | {key: text(each) for key, each in mapping(found.data, "stringData").items()}

    def _needed(self, reference: Json) -> Manifest:
        if (found := self._find(reference)) is None:
            raise NotRead(f"its {_title(reference)} is not in this repository.")
        return found

    def _find(self, reference: Json) -> Manifest | None:
        """Among what is applied with it, or else to its cluster, or else in the nearest file."""
        context = self._context
        kind, name = text(reference.get("kind")), text(reference.get("name"))
        namespace = text(reference.get("namespace")) or context.namespace

        def fitting(manifests: Iterable[Manifest]) -> list[Manifest]:
            named = (each for each in manifests if (each.kind, each.name) == (kind, name))
            return [each for each in named if not namespace or each.namespace in ("", namespace)]

        found = fitting(context.neighbours)
        if not found and (found := fitting(context.rendered(context, kind, name))):
            near = nearest_paths(context.home, [location(each) for each in found])
            found = [each for each in found if location(each) in near] or found
            self.uses += [] if found[0].path else found[0].source.inputs(context.tree)
        if not found and kind.isalpha() and name:
            paths = context.tree.files_naming(kind, [name], "")
            sources = (Source(Renderer.PLAIN, posixpath.dirname(each), (each,)) for each in paths)
            found = fitting(each for s in sources for each in skim_objects(context.tree, s))
            near = nearest_paths(context.home, [each.path or ELSEWHERE for each in found])
            found = [each for each in found if each.path in near]
            found = found if all(each.data == found[0].data for each in found) else []
        self.uses += [each.path for each in found[:1] if each.path]
        return next(iter(found), None)


def _if_suspended(data: Json) -> str | None:
    is_suspended = dig(data, "spec", "suspend") is True
    return f"{data['kind']} {dig(data, 'metadata', 'name')}" if is_suspended else None


def _shortened(release: str) -> str:
    """Helm takes a name of 53 characters at most."""
    checksum = hashlib.sha256(release.encode()).hexdigest()
    return release if len(release) <= 53 else f"{release[:40]}-{checksum[:12]}"


def _title(reference: Json) -> str:
    return f"{text(reference.get('kind'))} {quoted(text(reference.get('name')))}"
