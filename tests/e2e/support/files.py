"""Writing a test's files, and looking into a folder that a running process changes."""

import contextlib
import os
from pathlib import Path


def saved(folder, name, content):
    (folder / name).write_bytes(content)
    return folder / name


def read_each(folder, read):
    """`read(path)` by path, for every file below the folder. One that vanishes meanwhile is left out."""
    found = {}
    for parent, _, names in os.walk(folder):
        for path in (Path(parent, name) for name in names):
            with contextlib.suppress(FileNotFoundError):
                found[path] = read(path)
    return found


def files_holding(folder, text):
    """A store compresses its files. Look for text in which no four bytes repeat anywhere, as that stays as it is."""
    return [path.name for path, content in read_each(folder, Path.read_bytes).items() if text.encode() in content]
