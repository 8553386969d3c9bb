from pathlib import Path

import platformdirs
import pytest

from whypod.cli.commands.service import serve
from whypod.errors import InvalidInputError
from whypod.settings import Settings, load_settings
from whypod.settings.clusters import ClusterSettings

MANUAL = (Path(__file__).parents[1] / "docs" / "settings.md").read_text()


@pytest.fixture
def config():
    path = platformdirs.user_config_path("whypod", ensure_exists=True) / "config.yaml"
    yield path
    path.unlink(missing_ok=True)


def test_flag_wins_over_variable_and_variable_over_file(config, monkeypatch):
    config.write_text("port: 1\ninterval: 1\ncache_megabytes: 1")
    monkeypatch.setenv("WHYPOD_PORT", "2")
    monkeypatch.setenv("WHYPOD_INTERVAL", "2")
    settings = load_settings(flags={"port": 3, "interval": None})

    assert (settings.port, settings.interval, settings.cache_megabytes) == (3, 2, 1)


def test_lists_and_aliases_come_from_variables(monkeypatch):
    monkeypatch.setenv("WHYPOD_CONTEXTS", "eu, us")
    monkeypatch.setenv("WHYPOD_CLUSTERS", '{"prod": {"context": "eu"}}')
    settings = load_settings()

    assert settings.contexts == ["eu", "us"]
    assert settings.aliases == {"eu": "prod"}


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("prot: 1", "prot is no setting"),
        ("port: many", "port: Input should be a valid integer"),
        ("- port", "expected settings"),
        ("clusters: {a: {context: eu}, b: {context: eu}}", "a and b are both aliases for the context eu"),
        ("port: 1\ndatabase_url: postgresql://me:hunter2@db: [", "line 2"),
    ],
)
def test_bad_file_is_named_with_the_cause(config, text, complaint):
    config.write_text(text)
    with pytest.raises(InvalidInputError, match=complaint) as raised:
        load_settings()

    assert str(config) in str(raised.value)
    assert "hunter2" not in str(raised.value)


def test_named_file_must_exist(tmp_path, monkeypatch):
    monkeypatch.setenv("WHYPOD_CONFIG", str(tmp_path / "absent.yaml"))
    with pytest.raises(InvalidInputError, match=r"absent\.yaml: No such file"):
        load_settings()


def test_every_setting_and_flag_is_documented():
    names = [*Settings.model_fields, *ClusterSettings.model_fields]
    flags = [flag for option in serve.params for flag in option.secondary_opts or option.opts]

    assert [name for name in names if f"| `{name}` |" not in MANUAL] == []
    assert [flag for flag in flags if f"`{flag}" not in MANUAL] == []
