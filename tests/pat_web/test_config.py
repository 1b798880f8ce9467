import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from pat_web import config, env_file


@pytest.fixture(autouse=True)
def settings_of_its_own(monkeypatch, tmp_path):
    monkeypatch.setattr(os, "environ", {"PAT_DATA_DIR": str(tmp_path / "data")})
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("PAT_AGENT_SLOTS", "many"),
        ("PAT_AGENT_SLOTS", "0"),
        ("PAT_EVALUATION_SLOTS", "9" * 5000),
        ("PAT_SANDBOX", "none"),
        ("DATABASE_URL", "sqlite:///pat.db"),
        ("REDIS_URL", "localhost:6379"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_value_is_named_in_one_line(name, value):
    os.environ[name] = value
    with pytest.raises(config.SettingError, match=f"^{name} [^\n]*$"):
        config.load()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_an_env_file_is_read_however_it_was_saved(tmp_path, encoding, newline):
    lines = ["PAT_AGENT_SLOTS=7", 'PAT_CACHE_DIR="Erdős files"', "PAT_DATA_DIR=overruled", ""]
    (tmp_path / ".env").write_bytes(newline.join(lines).encode(encoding))
    found = config.load()
    assert found.agent_slots == 7
    assert found.cache_dir == tmp_path / "Erdős files"
    assert found.data_dir == tmp_path / "data"


def test_racing_first_uses_agree_on_one_private_secret_key():
    found = config.load()
    assert not found.data_dir.exists()
    with ThreadPoolExecutor(8) as threads:
        (key,) = set(threads.map(lambda _: found.secret_key, range(8)))
    assert len(key) >= 50
    assert (found.data_dir / "secret_key").stat().st_mode & 0o077 == 0


@pytest.mark.parametrize("name", ["a b", "a,b", "50%", "ő", "long" * 40])
def test_sockets_leave_a_data_folder_whose_path_would_not_do(tmp_path, name):
    os.environ["PAT_DATA_DIR"] = str(tmp_path / name)
    found = config.load()
    assert not found.socket_dir.is_relative_to(found.data_dir)
    assert len(bytes(found.socket_dir / ".s.PGSQL.5432")) <= 107


def test_another_programs_env_file_chooses_no_server(tmp_path):
    theirs = {
        "DATABASE_URL": "postgresql://shop@127.0.0.1:9/shop",
        "REDIS_URL": "redis://127.0.0.1:9",
        "CELERY_BROKER_URL": "redis://127.0.0.1:9",
        "PGHOSTADDR": "127.0.0.1",
        "DOCKER_HOST": "tcp://127.0.0.1:9",
        "HTTPS_PROXY": "http://127.0.0.1:9",
    }
    lines = [f"{name}={value}" for name, value in theirs.items()]
    (tmp_path / ".env").write_text("\n".join([*lines, "PAT_AGENT_SLOTS=7"]))
    found = config.load()
    assert (found.external_database_url, found.external_redis_url) == (None, None)
    assert not theirs.keys() & os.environ.keys()
    assert found.agent_slots == 7
    assert env_file.passed_over() == ["DATABASE_URL", "REDIS_URL", "DOCKER_HOST"]


def test_an_env_file_names_pats_servers_with_a_prefix_that_overrules_the_plain_name(tmp_path):
    (tmp_path / ".env").write_text("PAT_DATABASE_URL=postgres://file/a\nPAT_REDIS_URL=redis://file")
    os.environ.update(DATABASE_URL="postgres://shop/b", PAT_REDIS_URL="redis://shell")
    found = config.load()
    assert (found.database_url, found.redis_url) == ("postgres://file/a", "redis://shell")


def test_folders_that_were_made_by_hand_become_private(tmp_path):
    folders = {"PAT_DATA_DIR": tmp_path / "data", "PAT_CACHE_DIR": tmp_path / "cache"}
    for name, folder in folders.items():
        folder.mkdir()
        folder.chmod(0o775)
        os.environ[name] = str(folder)
    config.load().make_folders()
    assert [folder.stat().st_mode & 0o777 for folder in folders.values()] == [0o700, 0o700]


def test_a_folder_that_everyone_shares_is_refused_and_stays_open(tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data").chmod(0o1777)
    with pytest.raises(config.SettingError, match="Other users can enter"):
        config.load().make_data_dir()
    assert (tmp_path / "data").stat().st_mode & 0o7777 == 0o1777
