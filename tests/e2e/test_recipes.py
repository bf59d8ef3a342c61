"""Each recipe of docs/recipes.md, with the page's own settings and commands. Only addresses and names are ours."""

import re
import shlex
from functools import partial

import pytest

from support.broker import unique
from support.programs import ROOT, free_port, run, tool
from support.server import BINARY
from support.waiting import PATIENCE, wait_for

RECIPES = dict(re.findall(r"^## (.*)\n((?:(?!## ).*\n)*)", (ROOT / "docs/recipes.md").read_text(), re.MULTILINE))
SERVE = re.compile(r"^tallyfold (serve .*)\n", re.MULTILINE)


def blocks(text, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def localised(recipe, broker):
    (topic,) = set(re.findall(r"\b\w+-events\b", recipe))
    ours = {"localhost:9092": broker.address, topic: broker.create_topic(partitions=1)}
    ours |= {address: f"127.0.0.1:{free_port()}" for address in re.findall(r"127\.0\.0\.1:\d+", recipe)}
    ours |= {group: unique(group) for group in re.findall(r"tallyfold-\w+", recipe)}
    return re.sub("|".join(map(re.escape, ours)), lambda found: ours[found[0]], recipe)


def wait_for_records(server, count):
    """A rejected record is not among them."""

    def read():
        status = server.ask("status")
        return status["events"] + sum(status["skipped"].values())

    server.url = server.wait_while_running(lambda: re.search(r"is at (\S+)\n", server.output), "its address")[1]
    wait_for(read, count)


@pytest.mark.parametrize("title", RECIPES)
def test_the_recipe_gives_the_printed_answers(broker, tallyfold, tmp_path, title):
    recipe = localised(RECIPES[title], broker)
    for settings in blocks(recipe, "toml"):
        (tmp_path / re.match(r"# (\S+)\n", settings)[1]).write_text(settings)
    (tmp_path / "tallyfold").symlink_to(BINARY)
    (tmp_path / "kcat").symlink_to(tool("kcat"))
    env = tallyfold().env
    env["PATH"] = f"{tmp_path}:{env['PATH']}"
    shell = partial(run, "bash", "-eo", "pipefail", "-c", cwd=tmp_path, env=env, timeout=PATIENCE)

    (commands,) = blocks(recipe, "sh")
    shell(SERVE.sub("", commands))
    # Started where the reader's files are, and not with a configuration of the fixture's.
    servers = [(tallyfold(), arguments) for arguments in SERVE.findall(commands)]
    for server, arguments in servers:
        server.spawn(["env", "-C", tmp_path, BINARY, *shlex.split(arguments)], env)
    for server, _ in servers:
        wait_for_records(server, len(re.findall(r"^\{", commands, re.MULTILINE)))

    examples = re.split(r"^\$ ", "".join(blocks(recipe, "console")), flags=re.MULTILINE)[1:]
    assert examples
    for example in examples:
        command, _, printed = example.partition("\n")
        assert shell(command) == printed, command
