"""`import redis://…` against real servers."""

from datetime import date
from urllib.parse import quote

import pytest

from support.certificates import self_signed
from support.format_1 import unpack
from support.programs import free_port
from support.redis import HOST, bit_counts
from support.rewards import calendar, earned, march, rule, stream
from support.server import TOKENS

MONTHS = ["--keys", "sign:{user_id}:%Y%m", "--event", "checkin"]
VIP = ["--keys", "vip", "--flag", "vip"]
# Both ends of a byte, a month and a leap year.
DATES = {
    "0": ["2024-02-29"],
    "7": ["2024-02-01", "2024-02-08", "2024-02-09", "2024-12-31", "2025-01-01"],
    "1000": ["2024-12-31", "2025-03-09"],
}
FIRST_DAY = date(2024, 2, 1)
# The options, and where a user's date is.
LAYOUTS = {
    "month": (["sign:{user_id}:%Y%m"], lambda user, day: (f"sign:{user}:{day:%Y%m}", day.day - 1)),
    "month from 1": (["%Y-%m/{user_id}", "--days-from-1"], lambda user, day: (f"{day:%Y-%m}/{user}", day.day)),
    "year": (["sign:{user_id}:%Y"], lambda user, day: (f"sign:{user}:{day:%Y}", int(f"{day:%j}") - 1)),
    "year from 1": (["[{user_id}]*%Y", "--days-from-1"], lambda user, day: (f"[{user}]*{day:%Y}", int(f"{day:%j}"))),
    "user": (["sign:{user_id}", "--first-day", FIRST_DAY], lambda user, day: (f"sign:{user}", (day - FIRST_DAY).days)),
    "day": (["sign:%Y-%m-%d"], lambda user, day: (f"sign:{day}", user)),
}


def sign_in_march(redis, user, *days):
    redis.set_bits((f"sign:{user}:202503", day - 1) for day in days)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_each_layout_gives_the_same_calendars(tallyfold, redis, layout):
    options, place = LAYOUTS[layout]
    redis.set_bits(place(user, date.fromisoformat(day)) for user, days in DATES.items() for day in days)
    redis.set_bits([("other:7:202503", 3)])
    store = tallyfold(timezone="America/Los_Angeles")
    assert store.import_(redis.url, "--event", "checkin", "--keys", *options) == bit_counts(8)

    store.start()
    assert {user: calendar(store, user) for user in store.export("did(checkin)")} == DATES
    assert store.column("users", "active", from_="2024-12-30", to="2025-01-02") == [0, 2, 1, 0]


@pytest.mark.parametrize(
    ("options", "word"),
    [
        ([], "--keys"),
        (["--keys", "sign:{user_id}:%Y%m"], "--event"),
        (["--keys", "sign:{user_id}", "--event", "checkin"], "--first-day"),
        (["--keys", "sign:{user_id}:%y", "--event", "checkin"], "%y"),
        (["--keys", "sign:%Y-%m-%d", "--event", "checkin", "--days-from-1"], "--days-from-1"),
        (["--keys", "sign:{user_id}:%Y-%m", "--event", "checkin"], "no key"),
    ],
)
def test_a_mistake_in_the_options_is_named(tallyfold, redis, options, word):
    sign_in_march(redis, "ann", 1)
    assert word in tallyfold().run("import", redis.url, *options, exits=2).stderr


@pytest.mark.parametrize(
    ("options", "impossible", "dates"),
    [([], [28, 29], ["2025-02-01", "2025-02-02"]), (["--days-from-1"], [0, 29], ["2025-02-01", "2025-02-28"])],
)
def test_a_bit_that_can_be_no_day_is_reported_and_not_counted(tallyfold, redis, options, impossible, dates):
    redis.set_bits([*(("sign:ann:202502", bit) for bit in (0, 1, 28, 29)), ("sign:ann:209901", 1)])
    store = tallyfold()
    done = store.run("import", redis.url, *MONTHS, *options, exits=1)
    assert "accepted 2, rejected 3" in done.stdout
    assert [bit for bit in (0, 1, 28, 29) if f"sign:ann:202502 has bit {bit}\n" in done.stderr] == impossible
    assert "have not begun: 1" in done.stderr
    assert calendar(store.start(), "ann") == dates


def test_keys_that_hold_something_else_are_counted_and_named(tallyfold, redis):
    others = {
        "HSET sign:bob:202503 a b": "is a hash",
        "LPUSH sign:cid:202503 a": "is a list",
        "SADD sign:dee:202503 a": "is a set",
        "PFADD sign:eve:202503 a b c": "is a HyperLogLog",
        'SET sign:fay:202503 "some words"': "holds text",
        "SETBIT sign:gus:202513 0 1": "names no date",
    }
    redis.send(*others)
    sign_in_march(redis, "ann", 1)
    store = tallyfold()
    done = store.run("import", redis.url, *MONTHS, exits=1)
    assert "keys 7, accepted 1," in done.stdout
    assert "something else: 6" in done.stderr and "another hash" in done.stderr
    for command, what in others.items():
        assert f"{command.split()[1]} {what}" in done.stderr
    assert store.start().export("did(checkin)") == ["ann"]


@pytest.mark.parametrize(
    ("commands", "users"),
    [
        ([f"SETBIT vip {bit} 1" for bit in (0, 7, 1000)], ["0", "1000", "7"]),
        (["SADD vip ann 7 b:c"], ["7", "ann", "b:c"]),
    ],
    ids=["bitmap", "set"],
)
def test_a_flag_makes_nobody_active_and_undoes_no_later_switch(tallyfold, redis, commands, users):
    redis.send(*commands)
    store = tallyfold()
    assert store.import_(redis.url, *VIP) == bit_counts(3)
    assert store.import_(redis.url, *VIP) == bit_counts(already=3)
    assert store.start().export("flag(vip)") == users
    assert store.export("did(*)") == []

    store.post([{"ts": "2025-03-01", "user_id": "7", "clear_flag": "vip"}])
    store.import_(redis.url, *VIP)
    assert store.export("flag(vip)") == [user for user in users if user != "7"]


def test_a_password_is_used_and_never_printed(tallyfold, own_redis):
    password, wrong = "QZXJWK p@ss/w:rd%", "QZXJWK-wrong"
    redis, store = own_redis(requirepass=password).start(), tallyfold(log={"level": "trace"})
    sign_in_march(redis, "ann", 1)

    def attempt(url, exits):
        done = store.run("import", url, *MONTHS, exits=exits)
        assert "QZXJWK" not in done.stdout + done.stderr
        return done.stdout + done.stderr

    assert "Redis" in attempt(redis.url, 2)
    assert "Redis" in attempt(f"redis://:{wrong}@{redis.address}", 2)
    assert "URL" in attempt(f"redis://:{wrong}@{HOST}:port", 2)
    assert "accepted 1," in attempt(f"redis://:{quote(password, safe='')}@{redis.address}", 0)
    store.env["REDISCLI_AUTH"] = password
    assert "already imported 1" in attempt(redis.url, 0)
    redis.kill()
    assert "Redis" in attempt(redis.url, 2)


def test_it_needs_only_the_right_to_read_the_database_of_its_url(tallyfold, redis):
    sign_in_march(redis, "bob", 1)
    reader = "ACL SETUSER reader on >secret ~* +@read +@connection -keys"
    redis.send(reader, "SELECT 2", "SETBIT sign:ann:202503 0 1", "SADD vip ann")
    store, url = tallyfold(), f"redis://reader:secret@{redis.address}/2"
    assert [store.import_(url, *options) for options in (MONTHS, VIP)] == [bit_counts(1)] * 2
    assert store.start().export("did(checkin) and flag(vip)") == ["ann"]


def test_tls_needs_a_certificate_that_is_trusted(tallyfold, own_redis, tmp_path):
    tls, port = self_signed(tmp_path), free_port()
    redis = own_redis(tls_port=port, tls_cert_file=tls["cert"], tls_key_file=tls["key"], tls_auth_clients="no").start()
    sign_in_march(redis, "ann", 1, 2)
    store, url = tallyfold(), f"rediss://{HOST}:{port}"
    assert "certificate" in store.run("import", url, *MONTHS, exits=2).stderr
    store.env["SSL_CERT_FILE"] = tls["cert"]
    assert store.import_(url, *MONTHS) == bit_counts(2)


def test_any_node_of_a_redis_cluster_gives_the_keys_of_all(tallyfold, redis_cluster):
    users, (first, *others) = sorted(f"u-{n}" for n in range(30)), redis_cluster.nodes
    first.set_bits((f"sign:{user}:202503", bit) for user in users for bit in (0, 1))
    first.send("SADD vip u-1 u-2")
    assert all(node.count_keys() for node in redis_cluster.nodes)

    store = tallyfold().start()
    assert [store.import_(first.url, *options) for options in (MONTHS, VIP)] == [bit_counts(60), bit_counts(2)]
    for node in others:
        assert store.import_(node.url, *MONTHS) == bit_counts(already=60)
        assert store.import_(node.url, *VIP) == bit_counts(already=2)
    assert store.export("did(checkin)") == users


@pytest.mark.parametrize("is_served", [False, True], ids=["closed", "served"])
def test_only_new_bits_are_added_and_a_dry_run_counts_them(tallyfold, redis, is_served):
    store = tallyfold(auth=TOKENS)
    store.load([{"ts": "2025-03-02T15:00:00Z", "user_id": "ann", "event": "checkin"}])
    store.run("erase", "gone", "--unknown")
    if is_served:
        store.start()
    sign_in_march(redis, "ann", 1, 2, 3)
    assert store.import_(redis.url, *MONTHS, "--dry-run") == bit_counts(2, already=1)
    assert store.import_(redis.url, *MONTHS) == bit_counts(2, already=1)
    assert store.import_(redis.url, *MONTHS) == bit_counts(already=3)

    for user in ("ann", "bob", "gone"):
        sign_in_march(redis, user, 4)
    assert store.import_(redis.url, *MONTHS) == bit_counts(2, already=4)
    rows = store.query("active", from_="2025-03-01", to="2025-03-04")["rows"]
    assert [(row["users"], row["events"]) for row in rows] == [(1, 1), (1, 1), (1, 1), (2, 2)]


def test_a_dry_run_makes_no_store(tallyfold, redis):
    sign_in_march(redis, "ann", 1, 2)
    store = tallyfold()
    printed = store.run("import", redis.url, *MONTHS, "--dry-run").stdout
    assert "accepted 2," in printed and "Nothing was stored" in printed
    assert not store.data.exists()


def test_more_keys_and_bits_than_one_scan_or_one_request_takes(tallyfold, redis):
    users, days = 3000, 360
    fill = f"for n = 1, {users} do redis.call('SET', 'sign:' .. n .. ':2024', string.char(255):rep({days // 8})) end"
    redis.send(f'EVAL "{fill}" 0')
    server, years = tallyfold().start(), ["--keys", "sign:{user_id}:%Y", "--event", "checkin"]
    assert server.import_(redis.url, *years) == bit_counts(users * days)
    assert server.import_(redis.url, *years) == bit_counts(already=users * days)
    assert server.ask("active", period="year")["total"] == {"users": users, "events": users * days}


@pytest.mark.parametrize("is_served", [False, True], ids=["closed", "served"])
def test_it_is_refused_while_a_rule_without_from_would_pay(tallyfold, redis, is_served):
    sign_in_march(redis, "ann", 1, 2, 3, 4, 5)
    store = tallyfold(rewards=[rule()])
    if is_served:
        store.start()
    for more in ([], ["--dry-run"]):
        message = store.run("import", redis.url, *MONTHS, *more, exits=2).stderr
        assert "coins" in message and "`from`" in message
    assert store.query("status")["events"] == 0

    store.kill()
    store.config["rewards"] = [rule(from_="2025-03-04")]
    assert store.import_(redis.url, *MONTHS) == bit_counts(5)
    assert earned(stream(store.start())) == [("ann", "2025-03-05", 2)]


def test_a_rule_that_starts_tomorrow_is_no_obstacle(tallyfold, redis):
    sign_in_march(redis, "ann", 1, 2)
    store = tallyfold()
    store.load(march("bob", 1))
    store.config["rewards"] = [rule()]
    assert store.import_(redis.url, *MONTHS) == bit_counts(2)
    assert stream(store.start()) == []


def test_an_upgraded_store_pays_nothing_for_imported_days_before_from(tallyfold, redis):
    redis.set_bits(("sign:ann:202401", bit) for bit in range(4))
    server = unpack("shop-stopped", tallyfold(rewards=[rule(from_="2025-02-01")])).start()
    before = stream(server)
    assert server.import_(redis.url, *MONTHS) == bit_counts(4)
    assert stream(server) == before
