"""Argo CD's Application."""

from collections.abc import Iterator
from urllib.parse import urlsplit

from steppin.core.argo.application import IN_CLUSTER, IN_CLUSTER_SERVER
from steppin.core.model import Json, quoted
from steppin.repo.deployers.context import Context, text, unread_entry
from steppin.repo.errors import RepoError
from steppin.repo.render.mounts import remote_chart
from steppin.repo.sources.source import Deployer
from steppin.repo.yaml.documents import dig, mapping, sequence


def read_application(data: Json, context: Context, uses: tuple[str, ...] = ()) -> Deployer:
    spec = mapping(data, "spec")
    namespace = text(dig(spec, "destination", "namespace"))
    try:
        entries = list(_entries(data, namespace, context))
    except RepoError as error:
        entries = [unread_entry(error)]
    cluster = _cluster(mapping(spec, "destination"), context)
    return context.deployer(data, cluster, namespace, entries, uses)


def sources_in(spec: Json) -> list[Json]:
    dry = mapping(spec, "sourceHydrator", "drySource")
    listed = sequence(spec, "sources") or [dry or spec.get("source")]
    return [each for each in map(mapping, listed) if each]


def _cluster(destination: Json, context: Context) -> str:
    server = text(destination.get("server")).rstrip("/")
    listed = (each.name for each in context.config.clusters if each.server == server)
    name = text(destination.get("name")) or next(listed, "")
    if name == IN_CLUSTER or (not name and server == IN_CLUSTER_SERVER):
        return context.cluster or IN_CLUSTER
    try:
        return name or urlsplit(server).netloc.rpartition("@")[2] or server
    except ValueError:
        return server


def _entries(data: Json, namespace: str, context: Context) -> Iterator[Json]:
    sources = sources_in(mapping(data, "spec"))

    def root_of(source: Json) -> str | None:
        return context.root_of(text(source.get("repoURL")), text(source.get("targetRevision")))

    refs = {f"${each['ref']}": root_of(each) for each in sources if each.get("ref")}
    for source in sources:
        url, revision, path, chart = (
            text(source.get(key)) for key in ("repoURL", "targetRevision", "path", "chart")
        )
        if source.get("ref") and not (path or chart):
            continue
        environment = {
            "ARGOCD_APP_NAME": text(dig(data, "metadata", "name")),
            "ARGOCD_APP_NAMESPACE": namespace,
            "ARGOCD_APP_PROJECT_NAME": text(dig(data, "spec", "project")),
            "ARGOCD_APP_SOURCE_REPO_URL": url,
            "ARGOCD_APP_SOURCE_PATH": path,
            "ARGOCD_APP_SOURCE_TARGET_REVISION": revision,
        }
        # Argo CD drops a section that sets nothing, so it does not choose the tool.
        tools = ("helm", "kustomize", "directory")
        entry: Json = {key: source[key] for key in tools if any(mapping(source, key).values())}
        entry |= {"environment": environment, "refs": refs}
        if chart or (url.startswith("oci://") and path in ("", ".")):
            folder = remote_chart(url, chart, revision)
            yield entry | {"path": folder, "root": folder}
        elif (root := root_of(source)) is None:
            yield entry | _foreign(context, url, path) | {"revision": revision}
        else:
            entry |= {"root": root, "path": context.inside(root, path)}
            names = map(text, sequence(source, "kustomize", "components"))
            entry["components"] = [context.inside(root, path, e) for e in names if "://" not in e]
            if (plugin := source.get("plugin")) is not None:
                name = text(dig(plugin, "name"))
                problem = (
                    f"it is rendered by {f'the plugin {quoted(name)}' if name else 'a plugin'}."
                )
                entry |= {"unread": problem, "watches": [entry["path"]], "plugin": plugin}
            yield entry


def _foreign(context: Context, url: str, path: str) -> Json:
    problem = f"its source is another repository, {quoted(url, 200)}."
    if (here := path.strip("./")) and context.tree.is_folder(here):
        problem += " If that is this one, list it under `repositories` in steppin.yaml."
        return {"unread": problem, "watches": [here]}
    return {"unread": problem}
