"""Argo CD's ApplicationSet."""

from collections.abc import Iterator
from dataclasses import replace

from steppin.core.model import Json, digest, quoted
from steppin.repo.config import patterns
from steppin.repo.deployers.application import read_application, sources_in
from steppin.repo.deployers.context import Context, text, unread_entry
from steppin.repo.deployers.generators import generate, kind_of, refuse_too_many
from steppin.repo.deployers.templates import Dialect, unfilled
from steppin.repo.errors import RepoError
from steppin.repo.git.tree import join, leaves
from steppin.repo.sources.source import Deployer
from steppin.repo.yaml.documents import data_of, dig, mapping, merged_maps, sequence


def read_applicationset(data: Json, context: Context) -> list[Deployer]:
    """Makes its Applications. A generator that cannot be evaluated gives one that says so."""
    spec, found, problems = mapping(data, "spec"), list[Deployer](), list[Json]()
    strict = "missingkey=error" in sequence(spec, "goTemplateOptions")
    dialect = Dialect(context, bool(spec.get("goTemplate")), strict)
    for generator in map(mapping, sequence(spec, "generators")):
        try:
            applications = list(_applications(spec, generator, dialect))
            refuse_too_many(len(found) + len(applications))
            found += applications
        except RepoError as error:
            watches = list(_may_use(mapping(spec, "template", "spec"), generator))
            elsewhere = {"unread": str(error)} if error.place != context.place else {}
            about = {"watches": watches, "spec": digest(spec)}
            problems.append(unread_entry(error) | elsewhere | about)
    return found + ([context.deployer(data, "", "", problems)] if problems else [])


def _applications(spec: Json, generator: Json, dialect: Dialect) -> Iterator[Deployer]:
    generated = generate(generator, dialect)
    own = _without_blanks(mapping(generator, kind_of(generator), "template"))
    template = [merged_maps(mapping(spec, "template"), own), text(spec.get("templatePatch"))]
    filled = dialect.fill(template, [each.parameters for each in generated])
    for each, (application, patch) in zip(generated, filled, strict=True):
        data = merged_maps(application, mapping(data_of("templatePatch", patch)))
        sources = sources_in(mapping(data, "spec"))
        needed = [dig(data, "metadata", "name"), dig(data, "spec", "destination")]
        needed += [[s.get(key) for key in ("repoURL", "path", "targetRevision")] for s in sources]
        if missing := unfilled([needed, [dig(source, "helm", "valueFiles") for source in sources]]):
            raise RepoError(
                f"no generator gives a key that the template needs in {quoted(missing)}."
            )
        deployer = read_application(data | {"kind": "Application"}, dialect.context, each.files)
        names = frozenset(item for item in each.parameters.items() if isinstance(item[1], str))
        yield replace(deployer, names=names)


def _without_blanks(template: Json) -> Json:
    """Drops the empty fields that the CRD makes a generator's template spell out."""
    inner = {k: _without_blanks(v) if isinstance(v, dict) else v for k, v in template.items()}
    return {key: value for key, value in inner.items() if value}


def _may_use(spec: Json, generator: Json) -> Iterator[str]:
    """The folders that its Applications would be made from."""
    written = []
    for source in sources_in(spec):
        path = text(source.get("path"))
        written += [path] if path else []
        for name in map(text, sequence(source, "helm", "valueFiles")):
            rooted = name.startswith(("/", "$"))
            written.append(name.partition("/")[2] if rooted else join(path, name))
    inner = sequence(generator, kind_of(generator), "generators")
    read = [
        text(dig(item, "path"))
        for each in (generator, *inner)
        for key in ("directories", "files")
        for item in sequence(each, "git", key)
    ]
    fixed = [join("", patterns.fixed_part(each)) for each in (*written, *read)]
    return (each for each in fixed if (each or not read) and not leaves(each))
