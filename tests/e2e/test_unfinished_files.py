"""A file that is imported while it is written ends in half a row, which must not become a user."""

import pytest

from support.events import lines
from support.files import saved
from support.server import counts


def table(users):
    return ("ts,user_id\n" + "".join(f"2025-03-01,{user}\n" for user in users)).encode()


ONE_LENGTH = [f"customer-{n}" for n in range(1000, 1020)]
MANY_LENGTHS = ["alexandra", "bartholomew", "cornelius", "desdemona", "evangeline", "ferdinand", "gwendolyn"] * 2


@pytest.mark.parametrize("users", [ONE_LENGTH, MANY_LENGTHS], ids=["ids of one length", "the start of another id"])
def test_a_last_cell_that_looks_cut_is_rejected_until_it_is_whole(tallyfold, tmp_path, users):
    store, whole = tallyfold(), table(users)
    done = store.run("import", saved(tmp_path, "users.csv", whole[:-4]), exits=1)
    assert "cut" in done.stderr
    assert store.import_(saved(tmp_path, "users.csv", whole)) == counts(1, already=len(users) - 1)
    assert store.start().export("active(2025)") == sorted(set(users))
    assert store.ask("active")["total"]["events"] == len(users)


@pytest.mark.parametrize("served", [False, True])
def test_the_last_row_of_a_file_that_is_open_for_writing_waits_for_its_line_end(tallyfold, tmp_path, served):
    store = tallyfold().start() if served else tallyfold()
    with open(tmp_path / "users.csv", "wb", buffering=0) as file:
        file.write(b"ts,user_id\n2025-03-01,7\n2025-03-01,12")
        assert store.import_(file.name, exits=1) == counts(1, rejected=1)
        file.write(b"34\n")
        assert store.import_(file.name) == counts(1, already=1)
    assert sorted(store.run("query", "segment-users", "-q", "active(2025)").stdout.split()) == ["1234", "7"]


@pytest.mark.parametrize("users", [ONE_LENGTH, [*MANY_LENGTHS, "zoe"], ["100", "1"]], ids=["even", "short", "few"])
def test_a_whole_last_row_needs_no_line_end(tallyfold, tmp_path, users):
    assert tallyfold().import_(saved(tmp_path, "users.csv", table(users).rstrip())) == counts(len(users))


def test_a_cut_row_that_was_counted_makes_the_grown_file_name_the_day_to_forget(tallyfold):
    store, whole = tallyfold(), table(["7", "1234", "8"])
    assert store.import_("-", input=whole[: whole.index(b"34")]) == counts(2)
    message = store.run("import", "-", input=whole, exits=2).stderr
    assert "forget" in message and "2025-03-01" in message

    store.run("forget", "--from", "2025-03-01", "--to", "2025-03-01", "--yes")
    assert store.import_("-", input=whole) == counts(3)
    assert store.start().export("active(2025)") == ["1234", "7", "8"]


def test_a_row_that_was_cut_in_an_unused_cell_counts_once(tallyfold):
    store, whole = tallyfold(), b"ts,user_id,note\n2025-03-01,a,first\n2025-03-01,b,second\n2025-03-01,c,third\n"
    assert store.import_("-", input=whole[: whole.index(b"ond")]) == counts(2)
    assert store.import_("-", input=whole) == counts(1, already=2)
    assert store.query("active")["total"] == {"users": 3, "events": 3}


def test_a_cut_line_of_json_counts_once_it_is_whole(tallyfold):
    store, whole = tallyfold(), lines({"ts": "2025-03-01", "user_id": user} for user in ONE_LENGTH)
    assert store.import_("-", input=whole[:-5], exits=1) == counts(19, rejected=1)
    assert store.import_("-", input=whole) == counts(1, already=19)
