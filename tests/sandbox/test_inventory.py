import json

import pytest

from sandbox.cache import COMPLETE
from sandbox.environments import PackageRequest
from sandbox.inventory import holds_just
from tests.support.tasks import write_task

SIX = "lib/python3.12/site-packages/six-1.0.dist-info"


@pytest.mark.parametrize(
    ("conda", "pip", "expected"),
    [
        (["python=3.12"], ["six"], True),
        (["python=3.12"], [], False),
        (["python=3.1"], ["six"], False),
        (["python", "gcc"], ["six"], False),
        (["zlib"], ["six==1.0"], False),
    ],
)
def test_an_environment_with_more_or_less_than_is_wished_for_is_told_apart(
    tmp_path, conda, pip, expected
):
    files = {
        COMPLETE: "",
        "conda-meta/python-3.12.1-0.json": json.dumps({"depends": ["zlib >=1"]}),
        "conda-meta/zlib-1.3-0.json": json.dumps({"depends": []}),
        f"{SIX}/INSTALLER": "pip",
        f"{SIX}/METADATA": "Name: six\nVersion: 1.0\n",
    }
    assert holds_just(write_task(tmp_path, files), PackageRequest(conda, pip)) is expected
