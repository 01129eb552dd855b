"""Write docs/reference.md from signatures and docstrings: `python -m tests.docs.reference`.

Annotations are taken from the source text, as their `repr` varies with Python and NumPy.
"""

import ast
import re
from functools import cache
from importlib import import_module
from pathlib import Path

from toolz import concat, groupby, unique

from tests.processes import ROOT

PAGE = ROOT / "docs/reference.md"
BRIDGES = ["pureforest.strategies", "pureforest.sklearn", "pureforest.dask"]
AREAS = {
    "tables": "Tables",
    "growing": "Growing",
    "recipes": "Recipes",
    "prediction": "Prediction",
    "evaluation": "Evaluation",
    "pruning": "Pruning",
    "serialization": "Model files",
    "verification": "Verification",
    "regions": "Regions",
    "attribution": "Attribution",
    "importing": "Importing",
    "reading": "Reading",
    "exporting": "Shipping",
    "records": "Records",
    "pipeline": "Pipelines",
    "errors": "Errors",
} | {bridge.partition(".")[2]: f"`{bridge}`" for bridge in BRIDGES}
WIDTH = 96
INTRODUCTION = """\
# API reference

Every public name. Those outside the last three sections are in `pureforest` itself, and the
examples assume `from pureforest import *`.

A function marked `@verb` takes its subject first. Called without it, the function returns a
`Step` that awaits the subject: `build(max_depth=3)(data)` is `build(data, max_depth=3)`.
`= ...` marks an optional keyword: `build` describes the defaults of those that shape a tree, and
a strategy draws those that it is not given.

`python -m tests.docs.reference` writes this page from the docstrings."""


@cache
def statements(module):
    return ast.parse(Path(import_module(module).__file__).read_text(encoding="utf-8")).body


def imported(node):
    names = [alias.name for alias in node.names]
    return import_module(node.module).__all__ if names == ["*"] else names


def definition(module, name):
    """The module and the statement that define a name, through any chain of imports."""
    blocks = (each.body if isinstance(each, ast.If) else [each] for each in statements(module))
    for node in reversed(list(concat(blocks))):  # Some imports are only for type checkers.
        if isinstance(node, ast.ImportFrom) and name in imported(node):
            return definition(node.module, name) if node.module.startswith("pureforest") else None
        if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == name:
            return module, node
        if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == name:
            return module, node
    return None


def class_body(module, node):
    """A class's statements, after those that it inherits within the package."""
    names = [ast.unparse(base).partition("[")[0] for base in reversed(node.bases)]
    bases = filter(None, (definition(module, name) for name in names))
    return list(unique(concat([*(class_body(*base) for base in bases), node.body])))


def declared(name, annotation, default=None):
    text = f"{name}: {ast.unparse(annotation)}" if annotation else name
    if default is None:
        return text
    value = ast.unparse(default)
    # The name of a private constant would mean nothing to the reader.
    return f"{text} = {'...' if value.startswith('_') else value}"


def parameters(module, arguments):
    positional = arguments.posonlyargs + arguments.args
    defaults = [None] * (len(positional) - len(arguments.defaults)) + arguments.defaults
    for each, default in zip(positional, defaults, strict=True):
        if each.arg not in ("self", "cls", "draw"):
            yield declared(each.arg, each.annotation, default)
        if [each] == arguments.posonlyargs[-1:]:
            yield "/"
    if arguments.vararg:
        yield declared(f"*{arguments.vararg.arg}", arguments.vararg.annotation)
    elif arguments.kwonlyargs or arguments.kwarg:
        yield "*"
    for each, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True):
        yield declared(each.arg, each.annotation, default)
    if arguments.kwarg:
        for key in class_body(*definition(module, arguments.kwarg.annotation.slice.id)):
            if isinstance(key, ast.AnnAssign):
                yield declared(key.target.id, key.annotation, ast.Constant(...))


def decorators(node):
    return [ast.unparse(each) for each in node.decorator_list]


def signature(module, node):
    listed, result = list(parameters(module, node.args)), ast.unparse(node.returns)
    if "st.composite" in decorators(node):
        result = f"st.SearchStrategy[{result}]"
    line = f"def {node.name}({', '.join(listed)}) -> {result}"
    if len(line) > WIDTH:
        line = "\n    ".join([f"def {node.name}(", *(f"{each}," for each in listed)])
        line += f"\n) -> {result}"
    return f"@verb\n{line}" if "verb" in decorators(node) else line


def field_default(value):
    """The default of an attribute, which may be given through attrs' `field`."""
    if not (isinstance(value, ast.Call) and ast.unparse(value.func) == "field"):
        return value
    given = {keyword.arg: keyword.value for keyword in value.keywords}
    return ast.Call(given["factory"], [], []) if "factory" in given else given.get("default")


def outline(node, body):
    bases = [name for name in map(ast.unparse, node.bases) if not name.startswith("_")]
    fields = {  # By name, so that a field narrowed in a subclass is listed once.
        each.target.id: declared(each.target.id, each.annotation, field_default(each.value))
        for each in body
        if isinstance(each, ast.AnnAssign) and not each.target.id.startswith("_")
    }.values()
    head = f"class {node.name}({', '.join(bases)})" if bases else f"class {node.name}"
    return "\n    ".join([f"{head}:", *fields]) if fields else head


def member(module, node):
    """A list item for a method or a property."""
    name = node.name
    if not any(each.endswith("property") for each in decorators(node)):
        name += f"({', '.join(parameters(module, node.args))}) -> "
    else:
        name += ": "
    words = " ".join((ast.get_docstring(node) or "").partition(">>>")[0].split())
    return f"- `{name}{ast.unparse(node.returns)}`. {words}".rstrip(". ") + "."


def prose(node):
    """The docstring, with its examples fenced."""
    text = ast.get_docstring(node) or ""
    return re.sub(r"^>>> .*(\n.+)*", lambda found: f"```pycon\n{found[0]}\n```", text, flags=re.M)


def entry(name, module, node):
    if isinstance(node, ast.Assign):
        code, notes = ast.unparse(node), []
    elif isinstance(node, ast.FunctionDef):
        code, notes = signature(module, node), [prose(node)]
    else:
        body = class_body(module, node)
        methods = {each.name: each for each in body if isinstance(each, ast.FunctionDef)}
        members = [member(module, each) for key, each in methods.items() if key[0] != "_"]
        code, notes = outline(node, body), [prose(node), "\n".join(members)]
    return "\n\n".join(filter(None, [f"### `{name}`", f"```py\n{code}\n```", *notes]))


def public_names():
    """Each name with its module and statement, functions first."""
    found = [
        (name, *definition(module, name))
        for module in ["pureforest", *BRIDGES]
        for name in import_module(module).__all__
    ]
    return sorted(found, key=lambda each: (each[0][0].isupper(), each[0]))


def reference():
    areas = groupby(lambda each: each[1].split(".")[1], public_names())
    contents, sections = ["| Area | Names |", "| --- | --- |"], []
    for area in sorted(areas, key=list(AREAS).index):
        title = AREAS[area]
        anchor = re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")
        names = ", ".join(f"`{name}`" for name, _, _ in areas[area])
        contents.append(f"| [{title}](#{anchor}) | {names} |")
        sections += [f"## {title}", *(entry(*each) for each in areas[area])]
    return "\n\n".join([INTRODUCTION, "\n".join(contents), *sections]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
