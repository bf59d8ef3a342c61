"""The dashboards and rules as files: current, valid for their tools, tested and documented."""

import json
import re
import sys

import pytest
import yaml

from support.programs import ROOT, run, tool

DASHBOARDS = sorted((ROOT / "dashboards").glob("*.json"))
PROMETHEUS = ROOT / "deploy/prometheus"
RULE_TESTS = sorted(PROMETHEUS.glob("tests/*.yml"))


def panels(path):
    """The panels of a dashboard, those inside collapsed rows included."""
    top = json.loads(path.read_text())["panels"]
    return [panel for entry in top for panel in (entry["panels"] if entry["type"] == "row" else [entry])]


def rules():
    files = (yaml.safe_load(path.read_text()) for path in sorted(PROMETHEUS.glob("rules/*.yml")))
    return [rule for file in files for group in file["groups"] for rule in group["rules"]]


def alerts():
    return {rule["alert"]: rule for rule in rules() if "alert" in rule}


def test_the_committed_dashboards_are_current(tmp_path):
    run(sys.executable, "-B", ROOT / "dashboards/source/generate.py", tmp_path)
    generated = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert {path.name: path.read_text() for path in DASHBOARDS} == generated, "run dashboards/source/generate.py"


def test_dashboards_fit_grafanas_schema():
    assert run(tool("go"), "test", "-count=1", ".", cwd=ROOT / "tests/grafana").startswith("ok")


@pytest.mark.parametrize("path", DASHBOARDS, ids=lambda path: path.stem)
def test_every_panel_is_described_and_follows_the_variables(path):
    defined = {variable["name"] for variable in json.loads(path.read_text())["templating"]["list"]}
    assert defined >= {"datasource", "job", "instance"}
    for panel in panels(path):
        assert panel["description"] and panel["fieldConfig"]["defaults"]["unit"], panel["title"]
        assert set(re.findall(r"\$\{?([a-z]+)", json.dumps(panel))) <= defined, panel["title"]
        for target in panel["targets"]:
            assert target["datasource"]["uid"] == "${datasource}"
            for metric, matchers in re.findall(r"(\w+)\{(.*?)\}", target["expr"]):
                scope = 'source="$job"' if "_history_" in metric else 'job="$job", instance=~"$instance"'
                assert matchers.startswith(scope), target["expr"]


def test_promtool_accepts_the_configuration_and_its_rules(tmp_path):
    # It wants the token's file to exist.
    (tmp_path / "tallyfold_read_token").write_text("token")
    (tmp_path / "rules").symlink_to(PROMETHEUS / "rules")
    config = tmp_path / "prometheus.yml"
    config.write_text((PROMETHEUS / config.name).read_text().replace("/run/secrets", str(tmp_path)))
    printed = run(tool("promtool"), "check", "config", "--lint-fatal", config)
    assert sum(map(int, re.findall(r"(\d+) rules found", printed))) == len(rules())


def test_the_rules_pass_their_unit_tests():
    assert run(tool("promtool"), "test", "rules", *RULE_TESTS).count("SUCCESS") == len(RULE_TESTS)


def test_every_alert_has_a_firing_and_a_quiet_case():
    tests = [test for path in RULE_TESTS for test in yaml.safe_load(path.read_text())["tests"]]
    cases = {
        (case["alertname"], bool(case["exp_alerts"])) for test in tests for case in test.get("alert_rule_test", [])
    }
    assert cases == {(name, fires) for name in alerts() for fires in (True, False)}


def test_every_alert_has_a_runbook_entry():
    headings = re.findall(r"^### (\w+)$", (ROOT / "docs/runbook.md").read_text(), re.MULTILINE)
    assert sorted(headings) == sorted(alerts())
    for name, rule in alerts().items():
        assert rule["annotations"]["runbook"] == f"docs/runbook.md#{name.lower()}"
