"""The check of layers, on a small crate."""

from pathlib import Path

import pytest

from check_layers import violations

LIB = "//! A crate.\n\npub mod top;\n\npub mod middle;\nmod next;\n\npub mod clock;\npub mod error;\n"


def check(folder: Path, files: dict[str, str]) -> list[str]:
    source = folder / "src"
    for name, code in {"lib.rs": LIB, **files}.items():
        (source / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).write_text(code)
    return violations(source)


@pytest.mark.parametrize(
    ("file", "code"),
    [
        ("middle.rs", "use crate::top::Thing;"),
        ("middle.rs", "use crate::{error::{self, Kind}, top,};"),
        ("middle.rs", "fn f<'a>(_: &'a str) { g('\"', crate::top::h(), \"\") }"),
        ("middle.rs", "use super::top;"),
        ("middle/mod.rs", "use super::{clock, top::Thing};"),
        ("middle/inner.rs", "use super::super::top;"),
        ("middle/inner.rs", "use super::{Own, super::top};"),
        ("middle.rs", "mod tests { use super::super::top; }"),
        ("middle.rs", "mod tests {} use super::top;"),
    ],
)
def test_an_import_from_above_is_found(tmp_path: Path, file: str, code: str) -> None:
    expected = f"src/{file}:2: `middle` imports from `top`, which is above it"
    assert check(tmp_path, {file: f"//! A module.\n{code}\n"}) == [expected]


@pytest.mark.parametrize(
    ("file", "code"),
    [
        ("middle.rs", "use crate::{error::top, middle::Own, next};"),
        ("middle.rs", '// crate::top\nconst A: [&str; 2] = ["\\"crate::top", r#"" crate::top {"#];'),
        ("middle.rs", "pub(crate) struct A; pub(super) struct B;"),
        ("middle.rs", "mod tests { use super::top; use super::*; }"),
        ("middle/inner.rs", "use super::top;"),
        ("error.rs", "use crate::clock;"),
    ],
)
def test_other_paths_pass(tmp_path: Path, file: str, code: str) -> None:
    assert check(tmp_path, {file: code}) == []


def test_order_holds_in_every_group_but_the_last(tmp_path: Path) -> None:
    assert len(check(tmp_path, {"next.rs": "use crate::middle;", "clock.rs": "use crate::next;"})) == 2


def test_the_base_may_have_no_cycle(tmp_path: Path) -> None:
    [found] = check(tmp_path, {"error.rs": "use crate::clock;", "clock.rs": "use crate::error;"})
    assert "cycle" in found


def test_a_name_that_is_no_module_cannot_hide_its_layer(tmp_path: Path) -> None:
    [found] = check(tmp_path, {"middle.rs": "use crate::*;"})
    assert "does not list" in found
