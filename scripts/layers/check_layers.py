"""Fails if a module of src/ imports from one that is not below it.

The order is that of the `mod` lines in src/lib.rs: a module may name only those that are listed after it. The last
group there, which no blank line divides, is the shared base. rustfmt sorts it by name, so its order means nothing:
its modules may name each other in any way that makes no cycle.
"""

import graphlib
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

DECLARATION = re.compile(r"^(?:pub(?:\(\w+\))? )?mod (\w+);", re.MULTILINE)
TOKEN = re.compile(
    r"""
      (?P<ignored>
          //[^\n]* | /\*.*?\*/
        | [bc]?r(?P<hashes>\#*)".*?"(?P=hashes)
        | [bc]?"(?:\\.|[^"\\])*"
        | b?'(?:\\.[^']*|[^'\\])'
      )
    | \w+ | :: | \S
    """,
    re.VERBOSE | re.DOTALL,
)


@dataclass(frozen=True)
class Token:
    text: str
    line: int


@dataclass(frozen=True)
class Import:
    place: str
    importer: str
    imported: str


def tokens_of(code: str) -> list[Token]:
    """Without comments, strings and characters."""
    tokens = []
    line = 1
    counted_to = 0
    for match in TOKEN.finditer(code):
        line += code.count("\n", counted_to, match.start())
        counted_to = match.start()
        if match["ignored"] is None:
            tokens.append(Token(match[0], line))
    return tokens


def group_items(tokens: list[Token], brace: int) -> Iterator[int]:
    """Where each item starts in the `{a, b::{c, d}}` that opens at `brace`."""
    depth = 0
    for at in range(brace, len(tokens)):
        text = tokens[at].text
        if text == "{":
            depth += 1
        elif text == "}":
            depth -= 1
        if depth == 0:
            return
        if depth == 1 and text in ("{", ",") and tokens[at + 1].text != "}":
            yield at + 1


def names_at_root(tokens: list[Token], at: int, depth: int) -> Iterator[Token]:
    """What the path at `at` names in the crate's root, read from a module that is `depth` below the root."""
    text = tokens[at].text
    goes_on = at + 2 < len(tokens) and tokens[at + 1].text == "::"
    if text == "{":
        for item in group_items(tokens, at):
            yield from names_at_root(tokens, item, depth)
    elif goes_on and text in ("crate", "super"):
        yield from names_at_root(tokens, at + 2, 0 if text == "crate" else depth - 1)
    elif depth == 0:
        yield tokens[at]


def names_in(code: str, file_depth: int) -> Iterator[Token]:
    """Everything in the crate's root that a file names."""
    tokens = tokens_of(code)
    # For each open brace, whether it is that of an inline module, which is one more step from the root.
    braces: list[bool] = []
    for at, token in enumerate(tokens):
        if token.text == "{":
            braces.append(at >= 2 and tokens[at - 2].text == "mod")
        elif token.text == "}":
            braces.pop()
        elif token.text in ("crate", "super") and tokens[at - 1].text != "::":
            yield from names_at_root(tokens, at, file_depth + sum(braces))


def imports_in(source: Path) -> Iterator[Import]:
    """Those that leave a top-level module."""
    for file in sorted(source.rglob("*.rs")):
        module = file.relative_to(source).with_suffix("").parts
        if module in (("lib",), ("main",)):
            continue
        if module[-1] == "mod":
            module = module[:-1]
        for name in names_in(file.read_text(encoding="utf-8"), len(module)):
            if name.text != module[0]:
                yield Import(f"{file.relative_to(source.parent)}:{name.line}", module[0], name.text)


def violations(source: Path) -> list[str]:
    lib = (source / "lib.rs").read_text(encoding="utf-8")
    order = DECLARATION.findall(lib)
    groups = [DECLARATION.findall(paragraph) for paragraph in lib.split("\n\n")]
    base = [group for group in groups if group][-1]

    found = []
    within_base: graphlib.TopologicalSorter[str] = graphlib.TopologicalSorter()
    for each in imports_in(source):
        if each.importer not in order or each.imported not in order:
            found.append(f"{each.place}: lib.rs does not list both `{each.importer}` and `{each.imported}`")
        elif each.importer in base and each.imported in base:
            within_base.add(each.importer, each.imported)
        elif order.index(each.imported) < order.index(each.importer):
            found.append(f"{each.place}: `{each.importer}` imports from `{each.imported}`, which is above it")
    try:
        within_base.prepare()
    except graphlib.CycleError as error:
        found.append(f"the base has a cycle: {' <- '.join(error.args[1])}")
    return found


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path(__file__).resolve().parents[2] / "src")) or None)
