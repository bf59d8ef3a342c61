"""PostHog's records hold every project. Two are never added up unless both were chosen."""

import json

import pytest

from support.events import lines
from support.server import counts

POSTHOG = ["--preset", "posthog"]


def captured(project, users, key="token"):
    return [{key: project, "timestamp": "2025-03-03", "event": "Opened", "distinct_id": user} for user in users]


SHOP, BLOG, DOCS = captured("phc_shop", "ab"), captured("phc_blog", "cde"), captured("phc_docs", "f")


def active_users(store):
    return store.query("active")["total"]["users"]


@pytest.mark.parametrize(
    ("key", "names"), [("token", ["phc_shop", "phc_blog"]), ("api_key", ["phc_a", "phc_b"]), ("team_id", [4711, 4712])]
)
def test_a_file_with_two_projects_is_refused_with_both_names(tallyfold, key, names):
    store, events = tallyfold(), captured(names[0], "ab", key) + captured(names[1], "cde", key)
    message = store.run("import", "-", *POSTHOG, input=lines(events), exits=2).stderr
    assert all(str(name) in message for name in names) and "project" in message
    assert active_users(store) == 0

    assert store.load(events, *POSTHOG, "--project", names[1]) == counts(3, skipped=2)
    assert active_users(store) == 3
    assert store.query("status")["skipped"]["rule"] == 2


def test_a_later_file_of_another_project_is_refused(tallyfold):
    store = tallyfold()
    assert store.load(SHOP, *POSTHOG) == counts(2)
    message = store.run("import", "-", *POSTHOG, input=lines(BLOG), exits=2).stderr
    assert "phc_shop" in message and "phc_blog" in message
    assert store.load(captured("phc_shop", "z"), *POSTHOG) == counts(1)
    assert active_users(store) == 3


def test_a_post_of_a_second_project_is_refused_whole_also_after_a_restart(tallyfold):
    server = tallyfold(input={"preset": "posthog"}).start()
    server.post(SHOP)
    for _ in range(2):
        refused = server.request("POST", "/v1/events", data=lines(captured("phc_shop", "z") + BLOG))
        assert refused.status_code == 400
        assert "phc_shop" in refused.json()["error"] and "phc_blog" in refused.json()["error"]
        assert server.restart().export("active(2025)") == ["a", "b"]


def test_a_refused_post_chooses_no_project(tallyfold):
    server = tallyfold(input={"preset": "posthog"}).start()
    assert server.request("POST", "/v1/events", data=lines(SHOP + BLOG)).status_code == 400
    assert server.post(BLOG)["accepted"] == 3


@pytest.mark.parametrize(("chosen", "users"), [("phc_blog", "cde"), (["phc_shop", "phc_docs"], "abf")])
def test_the_chosen_projects_count_and_the_others_are_skipped(tallyfold, chosen, users):
    server = tallyfold(input={"preset": "posthog", "project": chosen}).start()
    answer = server.post(SHOP + BLOG + DOCS)
    assert (answer["accepted"], answer["skipped"]) == (3, 3)
    assert server.export("active(2025)") == list(users)


def test_the_ingestion_topics_envelope_names_its_project(tallyfold):
    def wrapped(event):
        inner = {"event": event["event"], "timestamp": event["timestamp"]}
        return {"token": event["token"], "distinct_id": event["distinct_id"], "data": json.dumps(inner)}

    assert tallyfold().load(map(wrapped, SHOP + BLOG), *POSTHOG, "--project", "phc_shop") == counts(2, skipped=3)


def test_records_that_name_no_project_are_not_a_second_one(tallyfold):
    assert tallyfold().load(SHOP + captured(None, "xy"), *POSTHOG) == counts(4)


def test_a_field_called_project_means_nothing_unless_it_is_mapped(tallyfold):
    events = [{"ts": "2025-03-03", "user_id": "a", "project": name} for name in ["garden", "attic"]]
    assert tallyfold().load(events) == counts(2)
    assert "attic" in tallyfold().run("import", "-", "--field", "project=project", input=lines(events), exits=2).stderr
