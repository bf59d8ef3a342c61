"""With `kafka.journal_topic`, check-ins, flags, erasures and reward ids outlive the store."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from support.broker import unique
from support.events import date_line_zones, days_ago, line
from support.files import files_holding
from support.format_1 import ERASED, SECRET, unpack
from support.proxy import Proxy
from support.rewards import by_id, calendar, march, rule
from support.waiting import wait_for


@pytest.fixture
def kafka(broker):
    """The [kafka] section, with an empty source and a journal that does not exist yet."""
    return broker.source(broker.create_topic(partitions=1), journal_topic=unique("journal"))


def beside(tallyfold, server, **config):
    """An empty folder on the same topics, which is told no rules."""
    kafka = server.config["kafka"] | {"group": unique("group")}
    return tallyfold(kafka=kafka, timezone=server.config.get("timezone", "UTC"), **config)


def erasures(server):
    return server.column("fingerprint", "erasures")


def state(server):
    users = server.export("did(checkin)")
    return {
        "calendars": {user: calendar(server, user) for user in users},
        "flags": {user: server.ask(f"users/{user}")["flags"] for user in users},
        "active": server.ask("active", period="year", from_="2025")["total"],
        "erasures": erasures(server),
        "rewards": by_id(server),
    }


def test_a_rebuild_gives_the_same_check_ins_flags_erasures_and_reward_ids(tallyfold, broker, kafka):
    zone, ahead = date_line_zones()
    server = tallyfold(kafka=kafka, timezone=zone, rewards=[rule()]).start()
    broker.produce(kafka["topics"][0], march("ann", 1, 2) + march(SECRET, 1, 2))
    server.wait_for_events(4)
    server.check_in("ann")
    server.check_in("ann", on=days_ago(1, zone))
    server.post([{"user_id": "ann", "set_flag": name, "ts": "2025-03-01"} for name in ("trial", "vip")])
    server.post([{"user_id": "ann", "clear_flag": "trial", "ts": "2025-03-02"}])
    assert server.request("DELETE", f"/v1/users/{SECRET}").ok
    server.config["rewards"] = [rule(every=1)]
    server.restart().check_in("bob", timezone=ahead)
    expected = state(server)
    assert expected["flags"] == {"ann": ["vip"], "bob": []}
    assert (expected["active"]["events"], len(expected["erasures"]), len(expected["rewards"])) == (7, 1, 3)
    server.kill()

    rebuilt = beside(tallyfold, server).start()
    wait_for(lambda: state(rebuilt), expected)
    assert not rebuilt.check_in("ann", on=days_ago(1, zone))["first_today"]
    assert rebuilt.get(f"/v1/users/{SECRET}").status_code == 404
    # The erasure was known before the user's events were read.
    assert files_holding(rebuilt.data, SECRET) == []
    assert not any(SECRET.encode() in record.value() for record in broker.consume(kafka["journal_topic"]))


def test_a_rebuild_leaves_a_date_ahead_of_an_edit_with_the_rule_that_paid_for_it(tallyfold, kafka):
    zone, ahead = date_line_zones()
    server = tallyfold(kafka=kafka, timezone=zone, rewards=[rule(every=1)]).start()
    server.check_in("ann", timezone=ahead)
    server.config["rewards"] = [rule(every=1, kind="gems")]
    paid = by_id(server.restart())
    assert [row["kind"] for row in paid.values()] == ["coins"]
    server.kill()

    rebuilt = beside(tallyfold, server).start()
    rebuilt.wait_for_events(1)
    assert by_id(rebuilt) == paid


def test_a_journal_that_came_late_has_the_earlier_reward_ids_and_erasures(tallyfold, kafka):
    server = unpack("shop-stopped", tallyfold()).start()
    days = [days_ago(count, server.config["timezone"]) for count in (4, 3, 2, 1)]
    for day in days[:3]:
        server.check_in("ann", on=day)
    server.config["kafka"] = kafka
    assert len(server.restart().check_in("ann", on=days[3])["rewards"]) == 2
    server.post([{"user_id": "ann", "set_flag": "gold"}])
    expected = by_id(server), erasures(server), ["gold"]
    assert expected[1]
    server.kill()

    rebuilt = beside(tallyfold, server).start()
    wait_for(lambda: (by_id(rebuilt), erasures(rebuilt), rebuilt.ask("users/ann")["flags"]), expected)
    rebuilt.post(march(ERASED, 1, 2))
    assert rebuilt.get(f"/v1/users/{ERASED}").status_code == 404
    assert by_id(rebuilt) == expected[0]


def test_a_standby_follows_and_both_count_each_check_in_once(tallyfold, kafka):
    zone, _ = date_line_zones()
    server = tallyfold(kafka=kafka, timezone=zone, rewards=[rule()]).start()
    standby = beside(tallyfold, server, rewards=[rule()]).start()
    users = [f"u-{n}" for n in range(20)]
    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(lambda user: server.check_in(user)["first_today"], users))
    # Whether or not it has read its own entries by now.
    server.kill()
    standby.wait_for_events(20)

    assert not standby.check_in("u-0")["first_today"]
    assert len(standby.check_in("u-0", on=days_ago(1, zone))["rewards"]) == 1
    standby.post([{"user_id": "u-1", "set_flag": "vip"}])
    assert standby.request("DELETE", "/v1/users/u-2").ok
    standby.check_in("last")
    expected = state(standby)
    assert expected["active"] == {"users": 21, "events": 22}
    server.start()
    wait_for(lambda: state(server), expected)

    # Once the standby has this, it has read its own entries too.
    server.check_in("very-last")
    wait_for(lambda: state(standby), state(server))
    assert state(standby)["active"] == {"users": 22, "events": 23}


def test_what_cannot_be_journalled_is_refused(tallyfold, broker, kafka):
    writes = [
        ("POST", "/v1/users/bob/checkin", None),
        ("POST", "/v1/events", line({"user_id": "ann", "set_flag": "vip"})),
        ("DELETE", "/v1/users/ann", None),
    ]
    with Proxy(broker) as proxy:
        server = tallyfold(kafka=kafka | {"brokers": proxy.address}, rewards=[rule(every=1)]).start()
        server.check_in("ann")
        server.wait_for_events(1)
        before = state(server)

    with ThreadPoolExecutor(len(writes)) as pool:
        for response in pool.map(lambda write: server.request(write[0], write[1], data=write[2]), writes):
            assert response.status_code == 503 and "kafka.journal_topic" in response.json()["error"]
    assert state(server) == before

    # Its rules are as they were, so it starts without Kafka.
    server.kill()
    assert state(server.start()) == before
    server.kill()
    server.config["kafka"] = kafka
    assert server.start().check_in("bob")["first_today"]


def test_another_stores_journal_is_neither_read_nor_written(tallyfold, broker, kafka):
    owner, other = tallyfold(kafka=kafka).start(), tallyfold()
    owner.check_in("ann")
    other.load(march("bob", 1))
    ends = broker.ends(kafka["journal_topic"])

    other.config["kafka"] = kafka
    for command in (["serve"], ["erase", "bob"]):
        assert "another store's" in other.run(*command, exits=2).stderr
    assert broker.ends(kafka["journal_topic"]) == ends
    assert other.query("status")["events"] == 1


def test_the_list_of_erasures_is_applied_to_a_restored_backup(tallyfold, tmp_path):
    server, restored, other = tallyfold(rewards=[rule()]).start(), tallyfold(), tallyfold()
    server.post(march("ann", 1, 2) + march("bob", 1, 2) + march(SECRET, 1, 2))
    server.run("erase", "bob")
    server.run("backup", tmp_path / "backup")
    server.run("erase", SECRET)
    server.run("erase", "later", "--unknown")
    listed = server.run("erasures").stdout
    assert len(listed.splitlines()) == 3 and SECRET not in listed
    (tmp_path / "erasures").write_text(listed)

    restored.run("restore", tmp_path / "backup")
    assert files_holding(restored.data, SECRET)
    assert restored.run("erasures", "--apply", tmp_path / "erasures").stdout == "erased 2, already erased 1\n"
    assert files_holding(restored.data, SECRET) == []
    assert state(restored.start()) == state(server)
    assert restored.run("erasures", "--apply", "-", input=listed.encode()).stdout == "erased 0, already erased 3\n"
    restored.post(march("later", 1))
    assert restored.export("did(checkin)") == ["ann"]

    other.load(march(SECRET, 1))
    assert "another store" in other.run("erasures", "--apply", tmp_path / "erasures", exits=2).stderr
    assert "not a line" in other.run("erasures", "--apply", "-", input=b"ann\n", exits=2).stderr
    assert other.run("erasures").stdout == ""
