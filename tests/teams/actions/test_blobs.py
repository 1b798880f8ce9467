import pytest
from django.db import connection

from teams.actions import blobs, statements
from teams.models import Blob


def test_storing_takes_its_lock_shared_so_that_hand_ins_do_not_queue(db):
    blobs.store(b"one")
    with connection.cursor() as cursor:
        cursor.execute(
            "SELECT mode FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()"
        )
        assert cursor.fetchall() == [("ShareLock",)]


@pytest.mark.parametrize("size", [0, 10, 11, 35])
def test_bytes_that_go_in_parts_arrive_whole_and_leave_nothing_behind(db, monkeypatch, size):
    monkeypatch.setattr(statements, "PART_BYTES", 10)
    data = bytes(range(size))
    assert blobs.store(data) == blobs.store(data)
    assert bytes(Blob.objects.get().data) == data
    assert statements.first_row("SELECT count(*) FROM pg_largeobject_metadata") == (0,)
