import dataclasses
import tomllib

import pytest
import yaml

import hermes_sfw
from hermes_sfw import SFWConfig, config
from hermes_sfw.hermes import compat, settings
from hermes_sfw.profile import Profile
from tests.support.tools import REPO

HEAD = "plugins:\n  entries:\n    hermes-sfw:\n"


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Writes config.yaml and reads it, with one long-lived reader as in Hermes."""
    monkeypatch.setattr(compat, "is_installed", lambda: True)
    reader = settings.Settings()

    def read(text):
        (tmp_path / "config.yaml").write_text(text)
        return reader.load(Profile.current(str(tmp_path)))

    return read


def stored(line):
    return f"{HEAD}      settings:\n        {line}\n"


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('timeout: "300"', {}),
        ("Timeout: 10 min", {"timeout": 600}),
        ("guard: Off", {"guard": "off"}),
        ("guard: off", {"guard": "off"}),
        ("unchecked: ' Block '", {"unchecked": "block"}),
        ("install-scripts: 'No'", {"install_scripts": False}),
        ("min_release_age: 3 days", {"min_release_age": 72}),
        ("min_release_age: off", {"min_release_age": 0}),
        ("min_name_age: 2 weeks", {"min_name_age": 14}),
        ("deny_packages: left-pad", {"deny_packages": ["left-pad"]}),
        ("deny_packages: a, @b/* c[x,y] >= 1", {"deny_packages": ["a", "@b/*", "c[x,y]>=1"]}),
        ("deny_packages: none", {}),
        ("pass_env:", {}),
    ],
)
def test_settings_as_people_type_them(read, line, expected):
    assert read(stored(line)) == SFWConfig(**expected)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        (stored("timeout: soon"), "`timeout`"),
        (stored("timeout: -1"), "`timeout`"),
        (stored("min_release_age: true"), "`min_release_age`"),
        (stored("deny_package: a"), "did you mean `deny_packages`?"),
        (stored("deny_packages: @b/*"), "not valid YAML (line 5)"),
        (f"{HEAD}      unchecked: block\n", "belongs under"),
        (f"{HEAD}      settings: strict\n", "`name: value`"),
        (stored("guard: route").replace("hermes-sfw", "hermes_sfw"), "must be `plugins.entries"),
    ],
)
def test_a_mistake_is_named_and_heals(read, text, named):
    assert named in read(text).complaint
    assert read(stored("timeout: 5")) == SFWConfig(timeout=5)


def test_a_variable_is_a_value_and_never_yaml(read, monkeypatch):
    monkeypatch.setenv("ODD", "*a: b")
    monkeypatch.setenv("WAIT", "7")
    assert read("api_key: ${ODD}\n" + stored("timeout: ${WAIT}")) == SFWConfig(timeout=7)


def test_the_environment_wins():
    env = {"HERMES_SFW_TIMEOUT": "9", "HERMES_SFW_ENFORCE_DIRECT": "No"}
    assert config.load_config({"timeout": 1, "guard": "route"}, env) == SFWConfig(
        timeout=9, guard="off"
    )
    assert "HERMES_SFW_TIMEOUT?" in config.load_config(None, {"HERMES_SFW_TIMOUT": "9"}).complaint


def test_the_manifest_and_the_docs_agree_with_the_code():
    manifest = yaml.safe_load((REPO / "src/hermes_sfw/plugin.yaml").read_text())
    defaults = {name: entry["default"] for name, entry in manifest["config_schema"].items()}
    assert [*defaults, "problems"] == [field.name for field in dataclasses.fields(SFWConfig)]
    assert SFWConfig(**defaults) == SFWConfig()
    project = tomllib.loads((REPO / "pyproject.toml").read_text())["project"]
    assert (
        manifest["version"] == hermes_sfw.__version__ == project.get("version", manifest["version"])
    )
    page = (REPO / "docs/reference.md").read_text().split("\n## ")[1]
    assert page.startswith("Settings\n")
    assert [name for name in defaults if f"| `{name}` |" not in page] == []
