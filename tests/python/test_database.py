"""experiment.db at SQLite's limits, and with a schema that someone else has changed."""

import sqlite3
from contextlib import closing

import pytest
from stand_in import tiny


def folder_for(tmp_path, length):
    """One in which the database's path has so many bytes."""
    folder = tmp_path / ("a" * 150) / ("b" * 150)
    folder.mkdir(parents=True, exist_ok=True)
    return folder / ("c" * (length - len(bytes(folder / "experiment.db")) - 1))


def test_a_path_that_is_too_long_for_sqlite_is_named(lope, tmp_path):
    lope(*tiny(folder_for(tmp_path, 504)))
    folder = folder_for(tmp_path, 505)
    assert "505 bytes, and SQLite allows 504" in lope.refuses(*tiny(folder))
    assert not (folder / "experiment.json").exists()


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("TABLE trials (number, status, error AS (hex(zeroblob(number + 4e7))))", "too big"),
        ("VIRTUAL TABLE trials USING fts4 (number, status, error)", "no such module"),
    ],
)
def test_a_schema_cannot_run_much_code(lope, tmp_path, table, words):
    lope(*tiny("run"))
    with closing(sqlite3.connect(tmp_path / "run" / "experiment.db")) as database:
        database.executescript(
            f"DROP TABLE trials; CREATE {table};"
            "INSERT INTO trials (number, status) VALUES (0, 'finished');"
        )
    message = lope.refuses("status", "run")
    assert "experiment.db is damaged" in message
    assert words in message
