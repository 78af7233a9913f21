"""Write `api.md` from the source of the public names: their signatures, docstrings and comments."""

import ast
import importlib.util
from collections.abc import Iterator
from pathlib import Path

PAGE = Path(__file__).with_name("api.md")
INTRODUCTION = """\
# API reference

Import these names from `neuroevo`, except where a heading gives another module. The other pages
show them in use. `make api` writes this page from the docstrings.

<!-- fmt:off -->
"""
# Each section takes the names of these modules and packages that no earlier section took.
SECTIONS = {
    "Fitting and minimising": ("estimators", "optimize", "deap_bridge", "tracking"),
    "Models": ("network.model", "network.equilibria", "network.terms"),
    "Data and problems": ("data", "tasks.problem", "tasks.function"),
    "Operators": ("search.operators", "search.population", "search.registry", "testing"),
    "Searches and objectives": ("search.loop", "search.objective"),
    "Strategies": ("search",),
    "Networks in a search": ("network", "tasks"),
    "Helpers": ("common",),
}
# What a plugin meets as an attribute or a result, and its test imports.
ELSEWHERE = {
    "check_operator": "testing",
    "Budget": "search.budget",
    "Meter": "search.budget",
    "Task": "search.task",
    "Switches": "network.layout",
    "Weights": "network.layout",
    "TrainingData": "tasks.training_data",
    "Visit": "tasks.structure",
}


def source_of(module: str) -> Path:
    return Path(importlib.util.find_spec(module).origin)


def public_names() -> dict[str, str]:
    """The module of each name."""
    stub = ast.parse(source_of("neuroevo").with_suffix(".pyi").read_text(encoding="utf-8"))
    imports = [node for node in stub.body if isinstance(node, ast.ImportFrom)]
    return {alias.name: node.module for node in imports for alias in node.names}


def name_of(node: ast.AST) -> str:
    """What a statement defines, or "_" if it defines no one name."""
    target = node.targets[0] if isinstance(node, ast.Assign) else getattr(node, "target", None)
    return getattr(node, "name", getattr(target, "id", "_"))


class Module:
    """Cuts the bodies out of one file's definitions."""

    def __init__(self, name: str) -> None:
        text = source_of(f"neuroevo.{name}").read_text(encoding="utf-8")
        self.lines = text.splitlines()
        self.definitions = {name_of(node): node for node in ast.parse(text).body}

    def stub(self, node: ast.stmt) -> Iterator[str]:
        if isinstance(node, ast.Assign | ast.AnnAssign):
            yield from self.comments_above(node) + self.lines[node.lineno - 1 : node.end_lineno]
            return
        if not ast.get_docstring(node):
            raise ValueError(f"{node.name} is public, and has no docstring.")
        yield from self.heading(node)
        if isinstance(node, ast.ClassDef):
            yield from self.members(node)

    def members(self, node: ast.ClassDef) -> Iterator[str]:
        """Also those of private bases. One without a docstring is described by its public base."""
        private = [base.id for base in node.bases if getattr(base, "id", "").startswith("_")]
        inherited = [each for base in private for each in self.definitions[base].body]
        members = {name_of(each): each for each in inherited + node.body}
        public = [each for name, each in members.items() if not name.startswith("_")]
        if fields := [each for each in public if not isinstance(each, ast.FunctionDef)]:
            yield from ["", *(line for each in fields for line in self.stub(each))]
        if "__init__" in members:
            lines = list(self.constructor(members["__init__"]))
            yield from ["", *lines[:-1], lines[-1] + " ..." * lines[-1].endswith(":")]
        for each in public:
            if isinstance(each, ast.FunctionDef) and ast.get_docstring(each):
                yield from ["", *self.stub(each)]

    def constructor(self, node: ast.FunctionDef) -> Iterator[str]:
        """With the public attributes that it sets."""
        yield from self.heading(node)
        for each in node.body:
            stored = [
                ast.unparse(part)
                for part in ast.walk(each)
                if isinstance(part, ast.Attribute) and isinstance(part.ctx, ast.Store)
            ]
            if public := [name for name in stored if not name.startswith("self._")]:
                yield from self.comments_above(each)
                comment = self.lines[each.end_lineno - 1][each.end_col_offset :]
                yield f"        {', '.join(public)} = ...{comment}"

    def heading(self, node: ast.FunctionDef | ast.ClassDef) -> list[str]:
        """From the decorators to the end of the docstring, or else of the signature."""
        first, start = node.body[0], min(each.lineno for each in [node, *node.decorator_list])
        end = first.lineno - 1 - len(self.comments_above(first))
        return self.lines[start - 1 : first.end_lineno if ast.get_docstring(node) else end]

    def comments_above(self, node: ast.stmt) -> list[str]:
        start = node.lineno - 1
        while self.lines[start - 1].lstrip().startswith("#"):
            start -= 1
        return self.lines[start : node.lineno - 1]


def page() -> str:
    names, contents, entries = public_names() | ELSEWHERE, [], []
    for section, packages in SECTIONS.items():
        own = sorted((n for n in names if names[n].startswith(packages)), key=str.lower)
        entries.append(f"## {section}\n")
        links = []
        for name in own:
            place = names.pop(name)
            module, title = Module(place), f"neuroevo.{place}.{name}" if name in ELSEWHERE else name
            stub = "\n".join(module.stub(module.definitions[name]))
            entries.append(f"### {title}\n\n```pyi\n{stub}\n```\n")
            links.append(f"[{name}](#{title.lower().replace('.', '')})")
        contents.append(f"| {section} | {', '.join(links)} |\n")
    if names:
        raise ValueError(f"No section takes {names}.")
    return "\n".join(
        [INTRODUCTION, "| Section | Names |\n|---|---|\n" + "".join(contents), *entries]
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
