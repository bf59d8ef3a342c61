"""The docs say what the program does: their examples run, their presets are the real ones, and their links resolve."""

import re
import subprocess
import textwrap
import tomllib

import pytest
import yaml

from support.programs import ROOT
from support.server import BINARY
from support.waiting import PATIENCE

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def read(path):
    return (ROOT / path).read_text()


def blocks(text, language):
    return [body for found, body in FENCE.findall(text) if found == language]


def anchors(page):
    headings = re.findall(r"^#+ (.*)$", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("name", ["questions", "checkins", "identity", "journeys"])
def test_the_worked_examples_give_the_printed_answers(tallyfold, name):
    page = read(f"docs/{name}.md")
    server = tallyfold(**tomllib.loads(blocks(page, "toml")[0])).start()
    (server.folder / "events.csv").write_text(blocks(page, "csv")[0])
    (server.folder / "tallyfold").symlink_to(BINARY)
    env = server.env | {
        "PATH": f"{server.folder}:{server.env['PATH']}",
        "TALLYFOLD_DATA": str(server.data),
        "no_proxy": "127.0.0.1",
    }
    examples = re.split(r"^\$ ", "".join(blocks(page, "console")), flags=re.MULTILINE)[1:]
    assert examples
    for example in examples:
        command, _, printed = example.partition("\n")
        shell = ["bash", "-c", command.replace("http://127.0.0.1:9464", server.url)]
        done = subprocess.run(shell, cwd=server.folder, env=env, capture_output=True, text=True, timeout=PATIENCE)
        assert (done.returncode, done.stdout.rstrip()) == (0, printed.rstrip()), f"{command}\n{done.stderr}"


def test_the_printed_funnels_load(tallyfold):
    settings = tomllib.loads(blocks(read("docs/journeys.md"), "toml")[1])
    assert tomllib.loads(tallyfold(**settings).run("check").stdout)["funnels"] == settings["funnels"]


def test_the_rule_of_the_change_over_from_redis_loads(tallyfold):
    (printed,) = re.findall(r"^ +```toml\n(.*?)^ +```$", read("docs/redis.md"), re.MULTILINE | re.DOTALL)
    settings = tomllib.loads(textwrap.dedent(printed))
    assert tomllib.loads(tallyfold(**settings).run("check").stdout)["rewards"] == settings["rewards"]


def test_urls_are_stored_as_printed(tallyfold):
    table = read("docs/inputs.md").split("## URLs")[1].split("\n## ")[0]
    rows = re.findall(r"^\| `(.*)` \| `(.*)` \| `(.*)` \|$", table, re.MULTILINE)
    assert rows
    server = tallyfold(dimensions=["from"]).start()
    server.post([{"visitor_id": "v", "page": written, "from": written} for written, _, _ in rows])
    assert {row["page"] for row in server.ask("pages")["rows"]} == {page for _, page, _ in rows}
    assert set(server.ask("catalog")["dimensions"]["from"]) == {value for _, _, value in rows}


def test_the_printed_presets_are_the_files():
    printed = re.findall(r"^## (\S+)\n\n```toml\n(.*?)^```$", read("docs/presets.md"), re.MULTILINE | re.DOTALL)
    assert dict(printed) == {path.stem: path.read_text() for path in ROOT.glob("config/presets/*.toml")}


def test_the_example_configuration_deletes_nothing_until_its_frugal_schedule_is_switched_on(tallyfold):
    def kept(text):
        keep = tomllib.loads(tallyfold(**tomllib.loads(text)).run("check", "--offline").stdout)["keep"]
        return [keep[period] for period in ("hour", "day", "week", "month")]

    example = read("config/tallyfold.toml")
    assert kept(example) == kept("")
    assert kept(re.sub(r"^# (\w+ = )", r"\1", example, flags=re.MULTILINE)) == ["7d", "90d", "366d", "731d"]


def test_every_setting_with_a_default_is_in_the_manual(tallyfold):
    def keys(table, prefix=""):
        for name, value in table.items():
            yield from keys(value, f"{prefix}{name}.") if isinstance(value, dict) else [prefix + name]

    manual = read("docs/configuration.md") + read("docs/operations.md")
    printed = tomllib.loads(tallyfold().run("check").stdout)
    assert [key for key in keys(printed) if not re.search(rf"`\[*{re.escape(key)}\]*`", manual)] == []


def test_every_command_is_in_the_manual(tallyfold):
    table = read("docs/operations.md").split("## Commands")[1].split("##")[0]
    commands = re.findall(r"^  (\w[\w-]*)  ", tallyfold().run("--help").stdout, re.MULTILINE)
    assert "serve" in commands
    assert [command for command in commands if command != "help" and f"`{command}" not in table] == []


def test_the_input_examples_load(tallyfold):
    examples = [block for block in blocks(read("docs/inputs.md") + read("docs/logs.md"), "toml") if "[input" in block]
    assert examples
    for example in examples:
        tallyfold(**tomllib.loads(example)).run("check", "--offline")


def test_the_kafka_examples_load(tallyfold):
    for example in blocks(read("docs/kafka.md"), "toml"):
        tallyfold(**tomllib.loads(example)).run("check", "--offline")


@pytest.mark.parametrize("page", ["monitoring", "deployment"])
def test_the_printed_scrape_job_sends_the_token_as_the_shipped_one_does(page):
    (shipped,) = yaml.safe_load(read("deploy/prometheus/prometheus.yml"))["scrape_configs"]
    (printed,) = yaml.safe_load(blocks(read(f"docs/{page}.md"), "yaml")[0])["scrape_configs"]
    assert printed["authorization"] == shipped["authorization"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_relative_links_resolve(page):
    broken = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", FENCE.sub("", page.read_text())):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(link)
    assert broken == []
