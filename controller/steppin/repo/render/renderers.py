"""The list of renderers, and which of them has a folder."""

from enum import StrEnum
from typing import Self

from steppin.repo.git.tree import Tree
from steppin.repo.render.helm import Helm
from steppin.repo.render.kustomize import Kustomize
from steppin.repo.render.tool import Plain, Tool


class Renderer(StrEnum):
    """Each is named as in an Application's source. A folder goes to the first that fits it."""

    tool: type[Tool]

    PLAIN = "plain", Plain
    KUSTOMIZE = "kustomize", Kustomize
    HELM = "helm", Helm

    def __new__(cls, name: str, tool: type[Tool]) -> Self:
        member = str.__new__(cls, name)
        member._value_, member.tool = name, tool
        return member


BUILD_FILES = tuple(name for each in Renderer for name in each.tool.BUILD_FILES)


def renderer_in(tree: Tree, folder: str) -> Renderer:
    fitting = (each for each in Renderer if each.tool(tree, folder).build_file)
    return tree.once((Renderer, folder), lambda: next(fitting, Renderer.PLAIN))


def tool_in(tree: Tree, folder: str) -> Tool:
    return tree.once((Tool, folder), lambda: renderer_in(tree, folder).tool(tree, folder))


def build_file_in(tree: Tree, folder: str) -> str | None:
    return tool_in(tree, folder).build_file


def enclosing(tree: Tree, path: str) -> str | None:
    """The folder that has a file as a part of it, whether or not it names the file."""
    folders = (each.tool.enclosing(tree, path) for each in Renderer)
    return next((each for each in folders if each is not None), None)


def references(tree: Tree, folder: str) -> list[str]:
    return tree.once((references, folder), tool_in(tree, folder).references)


def stands_alone(tree: Tree, folder: str) -> bool:
    return tool_in(tree, folder).stands_alone()


def closure(tree: Tree, folder: str) -> list[str]:
    """The folder and all that it refers to at any remove, outermost first."""
    found = [folder]
    for path in found:
        if tree.is_folder(path):
            found += [each for each in references(tree, path) if each not in found]
    return found
