"""The stores that release 0.1.0 wrote, and the answers that it gave. make_format_1.py says what each one holds."""

import json
import tarfile
from pathlib import Path

from support.model import like

FIXTURES = Path(__file__).resolve().parents[1] / "format-1"
# Compression leaves these as they are, so they can be looked for in a store's files.
SECRET = "QZXJWKVYHG"
ERASED = "GHYVKWJXZQ"


def unpack(name, store):
    """Gives `store` that fixture's data folder, configuration and input files. Its own settings take precedence."""
    with tarfile.open(FIXTURES / f"{name}.tar.xz") as archive:
        archive.extractall(store.folder, filter="data")
    store.config = json.loads((store.folder / "config.json").read_text()) | store.config
    return store


def recorded(name):
    """A list of `question`, `parameters` and `answer`."""
    return json.loads((FIXTURES / f"{name}.json").read_text())


def assert_answers_as_before(server, name):
    """An answer may have gained fields, but not one that casts doubt on it."""
    for each in recorded(name):
        answer = server.ask(each["question"], **each["parameters"])
        assert like(answer, each["answer"]) == each["answer"], (each["question"], each["parameters"])
        assert not {"warnings", "truncated"} & answer.keys(), answer
