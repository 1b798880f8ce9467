import uuid

from teams.models import Worker
from tests.support.machines import lasting_heartbeat


def test_the_health_check_names_what_is_missing(db, client, settings, tmp_path):
    def add_worker(role):
        row = {"host": "test", "pid": 1, "slots": 1, "seen_at": lasting_heartbeat()}
        Worker.objects.create(id=uuid.uuid4(), role=role, **row)

    def health():
        response = client.get("/healthz")
        return response.status_code, response.json()["missing"]

    add_worker("agents")
    assert health() == (503, ["a worker for evaluations"])
    add_worker("evaluations")
    assert health() == (200, [])
    settings.PAT_REDIS_URL = f"unix://{tmp_path}/none"
    assert health() == (503, ["Redis"])
