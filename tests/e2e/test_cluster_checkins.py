"""Rules, check-ins, the stream of rewards, the journal and the import from Redis work through any node."""

from concurrent.futures import ThreadPoolExecutor

from support.broker import unique
from support.cluster import Cluster, small_cluster
from support.events import date_line_zones, days_ago
from support.health import wait_for_report
from support.redis import bit_counts
from support.rewards import by_id, calendar, earned, march, rule, stream
from support.waiting import eventually, wait_for, wait_until

# Enough for both shards to have some.
USERS = sorted(f"u-{number}" for number in range(24))
MONTHS = ["--keys", "sign:{user_id}:%Y%m", "--event", "checkin"]


def test_a_cluster_and_its_rebuild_give_the_same_reward_ids(tallyfold, broker, redis, tmp_path):
    zone, ahead = date_line_zones()
    today, tomorrow = days_ago(0, zone), days_ago(-1, zone)
    coins, gems = rule(from_="2025-03-01"), rule(every=3, kind="gems", from_="2025-03-01")
    cluster = small_cluster(tallyfold, broker, tmp_path / "first")
    cluster.source["journal_topic"] = unique("journal")
    cluster.produce([event for user in USERS for event in march(user, 1, 2, 3)])
    [first] = cluster.grow(timezone=zone, rewards=[coins])
    first.wait_for_events(3 * len(USERS))

    # One node's rules are not the cluster's until they are applied.
    _, second = nodes = cluster.grow(timezone=zone, rewards=[coins, gems])
    wait_until(lambda: cluster.spread_over(nodes), "the shards to spread")
    wait_for_report(second, "warnings", "rewards")
    expected = [(user, "2025-03-02", 2) for user in USERS]
    for node in nodes:
        assert sorted(earned(eventually(lambda node=node: stream(node, limit=7)))) == expected
    page = first.ask("rewards")
    second.run("cluster", "apply")
    expected = [(user, "2025-03-03", 3) for user in USERS]
    wait_for(lambda: sorted(earned(second.ask("rewards", cursor=page["cursor"])["rows"])), expected)
    page = second.ask("rewards")

    redis.set_bits((f"sign:{user}:{month}", bit) for user in USERS for month, bit in [(202502, 27), (202503, 0)])
    assert first.import_(redis.url, *MONTHS) == bit_counts(len(USERS), already=len(USERS))
    assert second.import_(redis.url, *MONTHS) == bit_counts(already=2 * len(USERS))
    assert calendar(second, "u-1") == ["2025-02-28", "2025-03-01", "2025-03-02", "2025-03-03"]

    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(lambda node: node.check_in("ann", timezone=ahead), nodes * 3))
    assert sorted((each["on"], each["first_today"]) for each in answers) == [(tomorrow, False)] * 5 + [(tomorrow, True)]
    assert [node.check_in("ann", timezone=ahead, on=today)["first_today"] for node in nodes] == [True, False]
    assert earned(first.ask("rewards", cursor=page["cursor"])["rows"]) == [("ann", tomorrow, 2)]
    first.post([{"user_id": "ann", "set_flag": "vip"}])
    assert second.request("DELETE", "/v1/users/u-1").ok

    def state(node):
        # Redis's bits are not journalled, and none of them is today's.
        active = node.ask("active", from_=today, to=today)["total"]
        return by_id(node, 7), calendar(node, "ann"), node.export("flag(vip)"), node.ask("erasures"), active

    expected = state(first)
    assert len(expected[0]) == 2 * (len(USERS) - 1) + 1
    assert state(second) == expected
    for node in nodes:
        node.kill()

    source = cluster.source | {"group": unique("group")}
    [rebuilt] = Cluster(tallyfold, broker, source, (tmp_path / "second").as_uri(), shards=3).grow(timezone=zone)
    wait_for(lambda: state(rebuilt), expected)
    assert rebuilt.get("/v1/users/u-1").status_code == 404
