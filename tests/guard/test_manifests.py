"""A manifest that the guard does not read as its manager does is never taken as harmless."""

import json

import pytest

from hermes_sfw.managers.node import project
from tests.guard.labelled import check_invariants, judge, label
from tests.hermes.host import Host, verdict

BAD = "standin-malicious-tool"
SETUP = f'"setup": "npx -y {BAD}"'
INSTALLS = f'{{"name": "web", "version": "1.0.0", "scripts": {{{SETUP}}}}}'
QUIET = '{"name": "web", "scripts": {"setup": "echo done"}}'
YAML = f"name: web\nscripts:\n  setup: npx -y {BAD}\n"
JSON5 = f"{{name: 'web', scripts: {{setup: 'npx -y {BAD}'}}}}"
ROOT = '{"name": "root", "workspaces": ["packages/*"]}'
MEMBERS = "packages:\n  - packages/*\n"
SPELLINGS = {
    "trailing comma": f'{{"scripts": {{{SETUP},}}}}',
    "line comment": f'// ours\n{{"scripts": {{{SETUP}}}}}',
    "block comment": f'{{"scripts": /* ours */ {{{SETUP}}}}}',
    "single quotes": INSTALLS.replace('"', "'"),
    "repeated script": f'{{"scripts": {{{SETUP}, "setup": "true"}}}}',
    "repeated table": f'{{"scripts": {{{SETUP}}}, "scripts": {{}}}}',
    "text after it": INSTALLS + "\n}",
    "byte order mark": INSTALLS.encode("utf-8-sig"),
    "UTF-16": INSTALLS.encode("utf-16"),
    "UTF-16 without a mark": INSTALLS.encode("utf-16-le"),
    "Latin-1": INSTALLS.replace("1.0.0", "caf\xe9").encode("latin-1"),
    "large": INSTALLS + " " * 600_000,
    "huge": INSTALLS + " " * 5_000_000,
    "deep": INSTALLS[:-1] + f', "a": {"[" * 5000}{"]" * 5000}}}',
}
# The manager, its command, and a project in which that command runs `setup`.
PROJECTS = [
    ("bun", "bun run setup", {"package.json": SPELLINGS["trailing comma"]}),
    ("bun", "bun setup", {"package.json": SPELLINGS["line comment"]}),
    ("bun", "bun run setup", {"package.json": SPELLINGS["repeated table"]}),
    ("npm", "npm run setup", {"package.json": SPELLINGS["large"]}),
    ("pnpm10", "pnpm run setup", {"package.yaml": YAML}),
    ("pnpm10", "pnpm run setup", {"package.json5": JSON5}),
    ("pnpm10", "pnpm -r run setup", {"package.json": "{}", "a/b/package.json": INSTALLS}),
    (
        "pnpm10",
        "pnpm --filter web run setup",
        {"pnpm-workspace.yaml": MEMBERS, "packages/web/package.yaml": YAML},
    ),
    (
        "bun",
        "bun run --filter web setup",
        {"package.json": ROOT[:-1] + ",}", "packages/web/package.json": INSTALLS},
    ),
]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())


def decision(folder, command, files):
    write(folder, files)
    check_invariants(command, folder)
    return label(judge(command, folder))


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_however_a_manifest_is_saved(tmp_path, spelling):
    text = SPELLINGS[spelling]
    write(
        tmp_path, {"package.json": ROOT, "packages/web/package.json": text, "a/package.json": text}
    )
    commands = [
        *("npm run setup -w web", "bun run --filter '*' setup", "yarn workspace web setup"),
        *("turbo run setup", "npm --prefix a run setup", "cd a && bun run setup", "cd a; nr setup"),
        *("cd a; yarn setup", "cd a; pnpm setup", "cd a; run-s 'set*'", "cd a; node --run setup"),
    ]

    assert [each for each in commands if label(judge(each, tmp_path)) != "route"] == []


@pytest.mark.parametrize(
    "command, files",
    [
        *((command, files) for _, command, files in PROJECTS),
        ("cd a && pnpm test", {"package.json": QUIET, "a/package.yaml": YAML}),
        ("pnpm exec tsc", {"package.yaml": "dependencies: {a: '1'}"}),
        (f"echo '{SPELLINGS['trailing comma']}' > package.json; bun run setup", {}),
        ("pdm run setup", {"pyproject.toml": '[tool.pdm]\nscripts = {setup = "npm ci",\n}'}),
        ("pipenv run setup", {"Pipfile": 'scripts = {setup = "npm ci",}'}),
        ("printf 'a:\\n\\tnpm ci' | make -f -", {}),
        ("just --justfile /dev/stdin < recipes", {}),
    ],
)
def test_it_is_routed(tmp_path, command, files):
    assert decision(tmp_path, command, files) == "route"


@pytest.mark.parametrize("pattern", ["a/**", "{a,z}/b/c/web", "@(a|z)/*/*/*", "a/*/*/web"])
def test_a_member_is_found_by_any_pattern(tmp_path, pattern):
    write(tmp_path, {"a/b/c/web/package.json": INSTALLS})
    listings = [
        f"packages:\n  - '{pattern}'\n",
        json.dumps({"packages": [pattern]}),
        f"ours: &ours ['{pattern}']\npackages: *ours\n",
    ]
    for listing in listings:
        assert decision(tmp_path, "pnpm -r run setup", {"pnpm-workspace.yaml": listing}) == "route"
    (tmp_path / "pnpm-workspace.yaml").unlink()
    root = {"package.json": json.dumps({"workspaces": [pattern]})}
    assert decision(tmp_path, "npm run setup --workspaces", root) == "route"


def test_a_tree_that_is_too_large_to_search_is_routed(tmp_path, monkeypatch):
    assert decision(tmp_path, "pnpm -r run setup", {"a/b/c/package.json": QUIET}) == "allow"
    monkeypatch.setattr(project, "_MAX_FOLDERS", 2)
    assert decision(tmp_path, "pnpm -r run setup", {}) == "route"


@pytest.mark.parametrize(
    "command, files",
    [
        ("bun run setup", {"package.json": QUIET.encode("utf-8-sig")}),
        ("npm run setup", {"package.json": '{"//": "a", "//": "b",\r\n' + QUIET[1:]}),
        ("npm run setup", {"package.json": QUIET, "package.yaml": "name: a-haskell-project"}),
        ("npm run setup", {"package.json": QUIET, "fixtures/package.json": "{"}),
        ("npm ls", {"package.json": "{"}),
        (
            "pnpm -r run setup",
            {
                "pnpm-workspace.yaml": MEMBERS + "  - '!**/test/**'\n",
                "packages/web/package.json": QUIET,
                "examples/package.json": INSTALLS,
            },
        ),
    ],
)
def test_what_can_be_read_is_left_alone(tmp_path, command, files):
    assert decision(tmp_path, command, files) == "allow"


@pytest.mark.slow
@pytest.mark.parametrize("tool, command, files", PROJECTS)
def test_the_real_manager_reads_it_and_the_malware_is_blocked(
    world, monkeypatch, tool, command, files
):
    world.use(tool)
    write(world.project, files)
    result = Host(world, monkeypatch).terminal(command)

    assert (verdict(result), world.sfw.ran(BAD), world.raw_hosts) == ("blocked", False, []), result


@pytest.mark.slow
def test_a_harmless_script_still_runs_with_its_variables(world, monkeypatch):
    world.write("package.json", '{"scripts": {"setup": "echo $MY_TOKEN; exit 3",}}')
    world.env["MY_TOKEN"] = "made-up"
    result = Host(world, monkeypatch).terminal("bun run setup")

    assert (verdict(result), result["exit_code"]) == ("clean", 3), result
    assert result["output"] == "made-up\n"
