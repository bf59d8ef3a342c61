"""What a server says about its own trouble."""

import re

from support.waiting import eventually, wait_for


def wait_for_report(server, severity, *words):
    """Waits until one of the "problems" or "warnings" of /readyz has all these words, in any case, and returns it."""

    def check():
        readiness = server.readiness()
        found = [report for report in readiness[severity] if all(word.lower() in report.lower() for word in words)]
        assert found, f"no {severity} with {words}: {readiness}"
        return found[0]

    return eventually(check)


def logged(server, level, *words):
    """The log's lines of this level that have all these words."""
    lines = [line for line in server.log.splitlines() if re.search(rf"\b{level}\b", line)]
    return [line for line in lines if all(word in line for word in words)]


def assert_stopped_at_a_gap(server, topic, model):
    wait_for(lambda: server.metric("tallyfold_source_gap", topic=topic), 1)
    response = server.get("/readyz")
    assert response.status_code == 503
    assert any(f"tallyfold accept-gap {topic}" in problem for problem in response.json()["problems"])
    assert server.get("/healthz").status_code == 200
    assert server.ask("status")["events"] == model.count
    model.check(server.ask)


def assert_goes_on(server, model):
    server.wait_for_events(model.count)
    model.check(server.ask)
    wait_for(lambda: (server.readiness()["ready"], server.metric("tallyfold_source_gap")), (True, 0))
