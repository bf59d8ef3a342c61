"""Times as programs and spreadsheets print them. A refusal names the setting that would help."""

import pytest

from support.inputs import active_hours
from support.server import counts

DAY = "2025-03-03"


def at(*times):
    return [{"ts": time, "user_id": "ann"} for time in times]


def test_javascripts_and_javas_spellings(tallyfold):
    times = at(
        "Mon Mar 03 2025 14:30:00 GMT+0000 (Coordinated Universal Time)",
        "Mon Mar 03 2025 06:30:00 GMT-0800 (Pacific Standard Time)",
        "Mon Mar 03 2025 23:30:00 GMT+0900 (日本標準時)",
        "Mon Mar 03 2025 20:00:00 GMT+0530",
        "Mon Mar 03 14:30:00 UTC 2025",
        "Mon Mar 03 09:30:00 EST 2025",
        "Mon Mar 03 11:30:00 GMT-03:00 2025",
        "2025-03-03T15:30+01:00[Europe/Paris]",
    )
    store = tallyfold()
    assert store.load(times) == counts(len(times))
    assert active_hours(store, DAY) == {14: len(times)}


def test_a_zone_that_a_format_reads_is_not_dropped(tallyfold):
    store = tallyfold(timezone="Asia/Tokyo", input={"time_format": "%d.%m.%Y %H:%M %Z"})
    times = at("02.03.2025 23:00 UTC", "02.03.2025 18:00 America/New_York", "02.03.2025 15:00 PST")
    assert store.load(times) == counts(3)
    assert active_hours(store, DAY) == {8: 3}


@pytest.mark.parametrize(("unit", "day"), [("days", 20150), ("spreadsheet", 45719)])
def test_a_count_of_days_is_a_local_date_and_its_fraction_a_local_time(tallyfold, unit, day):
    store = tallyfold(timezone="America/Los_Angeles")
    assert store.load(at(day, str(day), day + 0.75, f"{day},75"), "--time-format", unit) == counts(4)
    assert [(row["window"], row["events"]) for row in store.query("active", from_=DAY, to=DAY)["rows"]] == [(DAY, 4)]
    assert active_hours(store, DAY)[18] == 2


def test_a_date_and_a_time_in_two_columns(tallyfold):
    table = b"Day;Hour;user_id\n03/03/2025;09:15;ann\n03/03/2025;21:00;bob\n03/03/2025;;cy\n"
    store = tallyfold()
    assert "join(" in store.run("import", "-", input=table, exits=2).stderr
    arguments = ["--field", "ts=join(Day, Hour)", "--time-format", "%d/%m/%Y %H:%M"]
    assert store.import_("-", *arguments, input=table, exits=1) == counts(2, rejected=1)
    assert active_hours(store, DAY) == {9: 1, 21: 1}


def test_a_refusal_names_what_would_help(tallyfold):
    advice = {
        20150: "`days`",
        45719.5: "`spreadsheet`",
        "09:15:00": "join(",
        "Mon Mar 03 20:00:00 IST 2025": "input.timezone",
        "03/04/2025": "input.time_format",
    }
    errors = tallyfold().start().post(at(*advice))["errors"]
    for error, setting in zip(errors, advice.values(), strict=True):
        assert setting in error["reason"]
