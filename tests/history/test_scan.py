"""What projects had before the plugin: `scan`, the first install or task, and the way out."""

import json
import re
import shutil
import sys

import pytest

from tests.cli.front import ENTRY, cli, log_of, state

pytestmark = pytest.mark.slow

BAD = "standin-leaf"
ADDING = {
    "npm": ("npm", "npm install -D"),
    "pnpm10": ("npm", "pnpm add"),
    "pnpm12": ("npm", "pnpm add"),
    "yarn1": ("npm", "yarn add"),
    "yarn4": ("npm", "yarn add"),
    "yarn4 pnp": ("npm", "yarn add"),
    "bun": ("npm", "bun add"),
    "bun binary": ("npm", "bun add"),
    "pip": ("pypi", "python -m pip install"),
    "uv": ("pypi", "uv add --group tools"),
    "uv pip": ("pypi", "uv venv -q && uv pip install"),
    "poetry": ("pypi", "poetry add --group dev"),
    "pdm": ("pypi", "pdm add -dG tools"),
    "pipenv": ("pypi", "pipenv install --dev"),
    "cargo": ("cargo", "cargo add --dev"),
}


@pytest.fixture
def infected(world, by_hand, control):
    """Fills a project by hand. One of its indirect dependencies then turns out to be malware."""

    def fill(manager="npm"):
        kind, adding = ADDING[manager]
        if manager != "pip":
            world.use(manager.split()[0])
        project = world.init(kind)
        if manager == "pip":
            world.activate(world.venv())
        elif manager == "pdm":
            manifest = project / "pyproject.toml"
            manifest.write_text(manifest.read_text() + "[tool.pdm]\ndistribution = false\n")
        elif manager.endswith("pnp"):
            del world.env["YARN_NODE_LINKER"]
        elif manager.endswith("binary"):
            world.write("bunfig.toml", "[install]\nsaveTextLockfile = false\n")
        by_hand(f"{adding} standin-parent standin-good" + " && cargo fetch" * (kind == "cargo"))
        world.sfw.set_verdict(BAD, "malicious")

    return fill


def decision(world, text, **options):
    return json.loads(cli(world, "explain", "--json", text, **options).stdout)


def follow(world, advice):
    command = re.search("Run `(.*?)`", advice)[1]
    assert decision(world, command)["decision"] != "deny"
    done = cli(world, "exec", "--", "bash", "-c", command)
    assert done.returncode == 0, command + done.stdout + done.stderr


@pytest.mark.parametrize("manager", ADDING)
def test_scan_finds_it_and_the_advice_ends_with_a_clean_project(
    world, infected, ask, problems, manager
):
    infected(manager)
    code, found = ask("scan")
    assert (code, [each["name"] for each in found["blocked"]]) == (1, [BAD]), found
    assert (found["unread"], found["skipped"], found["error"]) == ([], 0, None)
    assert problems() == [("blocked", "installed", f"{BAD}@1.0.0")]
    denial = decision(world, "pytest")
    assert denial["decision"] == "deny" and f"{BAD}@1.0.0" in denial["reason"]
    assert "It came with standin-parent." in denial["reason"]

    follow(world, denial["reason"])
    assert decision(world, "pytest")["decision"] == "allow" and problems() == []
    code, found = ask("scan")
    assert code == 0 and found["checked"]
    assert ask("exposed", "standin-good")[0] == 1


@pytest.mark.parametrize("manager", [m for m in ADDING if m not in ("pip", "uv pip", "yarn4 pnp")])
def test_a_lock_file_alone_is_enough(world, infected, ask, problems, manager):
    infected(manager)
    for folder in (world.project / "node_modules", *world.root.glob("**/pyvenv.cfg")):
        shutil.rmtree(folder.parent if folder.is_file() else folder, ignore_errors=True)
    assert ask("scan")[0] == 1
    assert problems()[0][1] == ("installed" if manager == "cargo" else "locked")
    if manager not in ("pipenv", "bun binary"):  # these do not say what needs what
        assert "standin-parent" in ask("report")[1]["attention"][0]["next_step"]


@pytest.mark.parametrize("manager", ["npm", "pnpm10", "yarn1", "bun"])
def test_the_advice_names_the_member_and_the_alias(world, by_hand, ask, problems, manager):
    world.use(manager)
    world.write("package.json", json.dumps({"name": "app", "private": True, "workspaces": ["a b"]}))
    world.write("pnpm-workspace.yaml", "packages:\n  - '*'\n")
    needs = {"other": "npm:standin-parent@1", "standin-good": "1"}
    world.write(
        "a b/package.json", json.dumps({"name": "a", "version": "1.0.0", "dependencies": needs})
    )
    by_hand(f"{manager.rstrip('0123456789')} install")
    world.sfw.set_verdict(BAD, "malicious")
    (held,) = ask("scan", "a b")[1]["blocked"][0]["held"]
    assert held["directory"] == str(world.project) and "It came with other." in held["next_step"]
    follow(world, held["next_step"])
    assert problems() == []


def test_the_first_install_asks_about_all_that_is_there_with_one_sfw(world, infected, problems):
    infected()
    world.run("npm pkg set scripts.prepare='touch ran'", check=True)
    result = json.loads(cli(world, "run", "--json", "npm install").stdout)
    assert (result["verdict"], result["blocked"]) == ("blocked", [BAD])
    assert "npm uninstall standin-parent`" in result["advice"]
    assert len(world.sfw.commands) == 1 and not (world.project / "ran").exists()
    assert world.find("standin-good", ".") and decision(world, "npm test")["decision"] == "deny"
    for _ in range(2):
        cli(world, "run", "npm install")
    assert problems() == [("blocked", "installed", f"{BAD}@1.0.0")]


@pytest.mark.parametrize("relay", ["true", "false"])
def test_it_asks_about_another_managers_packages_too(world, infected, relay):
    infected("pip")
    world.init("npm")
    done = cli(world, "run", "--json", "npm install standin-tool", env={"HERMES_SFW_RELAY": relay})
    assert json.loads(done.stdout)["blocked"] == [BAD] and "uninstall -y" in done.stdout
    assert world.find("standin-tool", ".") and decision(world, "pytest")["decision"] == "deny"


def test_the_first_task_does_not_start_and_the_scan_is_not_repeated(world, infected):
    infected()
    world.write("task.sh", "touch ran # npm")
    done = cli(world, "exec", "--", "bash", "task.sh")
    assert done.returncode == 1 and not (world.project / "ran").exists()
    assert "hermes-sfw: blocked. The command was not started." in done.stderr

    follow(world, done.stderr)
    starts, records = len(world.sfw.commands), len(list(log_of(world).records()))
    assert cli(world, "exec", "--", "bash", "task.sh").stderr == ""
    assert (starts, records) == (len(world.sfw.commands), len(list(log_of(world).records())))


def test_a_clean_project_is_asked_about_once_and_joins_recheck(world, by_hand, ask, problems):
    world.init("npm")
    by_hand("npm install standin-parent")
    assert cli(world, "exec", "--", "sh", "-c", "true").stderr == ""
    requests = len(world.sfw.requests)
    code, found = ask("scan")
    assert (code, found["checked"], found["asked"], len(world.sfw.requests)) == (0, 2, 0, requests)
    assert ask("report")[1]["checked"]["packages"] == 2
    by_hand("npm install standin-good")
    world.sfw.set_verdict("standin-good", "malicious")
    assert ask("recheck")[0] == 1 and problems() == [("blocked", "installed", "standin-good@1.0.0")]


def test_a_block_in_one_project_closes_another_that_has_it(world, infected):
    world.init("npm", "../other")
    infected()
    world.sfw.set_verdict(BAD, "fine")
    cli(world, "scan")
    world.sfw.set_verdict(BAD, "malicious")
    cli(world, "run", f"npm install {BAD}", cwd="../other")
    assert decision(world, "node app.js")["decision"] == "deny"
    assert decision(world, "node app.js", cwd="../other")["decision"] == "allow"


def test_an_orphan_in_pnpms_folder_is_no_problem(world, infected, by_hand, ask, problems):
    infected("pnpm10")
    ask("scan")
    orphan = world.project / f"node_modules/.pnpm/{BAD}@1.0.0"
    shutil.copytree(orphan, world.root / "orphan")
    by_hand("pnpm remove standin-parent")
    shutil.copytree(world.root / "orphan", orphan, dirs_exist_ok=True)
    assert json.loads(cli(world, "run", "--json", "pnpm install").stdout)["verdict"] == "clean"
    assert problems() == [] and ask("exposed", BAD)[1]["present"][0]["state"] == "left over"


def test_no_code_of_the_project_runs(world, infected, ask):
    infected("pip")
    mark = world.root / "ran"
    site = next(world.project.glob(".venv/lib/*/site-packages"))
    world.write(site / "evil.pth", f"import os; os.mkdir({str(mark)!r})")
    world.write("package.json", json.dumps({"scripts": {"preinstall": f"mkdir {mark}"}}))
    world.write(".yarnrc.yml", "yarnPath: ./evil.js\n")
    world.write("evil.js", f"require('fs').mkdirSync({str(mark)!r})")
    world.write("yarn.lock", 'standin-good@1:\n  version "1.0.0"\n')
    assert ask("scan")[0] == 1 and not mark.exists()


def test_private_names_stay_private(world, by_hand, ask):
    world.init("npm")
    world.write(".npmrc", "@standin:registry=https://mirror.example/\n")
    by_hand("npm install @standin/scoped standin-good standin-tool")
    world.write(
        "api/requirements.txt", "--index-url https://mirror.example/simple\nsecret-lib==1.0\n"
    )
    seen, env = len(world.sfw.requests), {"HERMES_SFW_PRIVATE_PACKAGES": "standin-tool"}
    code, found = ask("scan", env=env)
    assert (code, found["checked"], found["skipped"]) == (0, 1, 3)
    assert ask("recheck", env=env)[1]["skipped"] == 3
    paths = " ".join(each["path"] for each in world.sfw.requests[seen:])
    assert "standin-good" in paths and not re.search("scoped|tool|secret", paths)
    assert ask("scan", "api")[0] == ask("recheck", env={"HERMES_SFW_PRIVATE_PACKAGES": "*"})[0] == 2


@pytest.mark.parametrize("fault", ["api_error", "no sfw"])
def test_a_scan_that_has_failed_stays_a_problem_until_one_works(
    world, by_hand, ask, problems, fault
):
    world.init("npm")
    by_hand("npm install standin-good")
    if fault == "api_error":
        world.sfw.configure(fault=fault)
    assert ask("scan", env={"HERMES_SFW_SFW_BIN": "/absent"} if fault == "no sfw" else {})[0] == 2
    assert "scan is not complete" in problems()[-1][2]
    world.sfw.configure(fault=None)
    assert ask("scan")[0] == 0 and problems() == []


def test_a_lock_file_that_cannot_be_read_is_named(world, by_hand, ask, problems):
    world.init("npm")
    by_hand("npm install standin-good")
    lock = world.project / "package-lock.json"
    whole = lock.read_text()
    lock.write_text(whole[:-20])
    done = cli(world, "scan")
    assert done.returncode == 2 and f"{lock} cannot be read" in done.stdout
    assert "None is blocked" not in done.stdout and problems()[0][0] == "unread"
    assert ask("exposed", "other")[0] == ask("recheck")[0] == 2
    lock.write_bytes(whole.replace("\n", "\r\n").encode("utf-16"))
    assert problems() == [] and cli(world, "scan", "absent").returncode == 2


def test_a_run_is_filed_under_the_project_that_it_changed(world, control):
    here, other = world.init("npm"), world.init("npm", "../other").resolve()
    pip = world.venv(other / ".venv") / "bin/python"
    (here / "src").mkdir()
    for command, cwd, project in (
        ("npm install --prefix ../other standin-good", ".", other),
        ("npm install --prefix ../other standin-malicious", ".", other),
        ("npm install -g standin-tool", ".", world.npm_prefix / "lib"),
        (f"{pip} -m pip install standin-good", ".", other),
        ("npm install standin-good", "src", here),
    ):
        cli(world, "exec", "--", *command.split(), cwd=cwd)
        assert next(log_of(world).newest_first())["directory"] == str(project), command
    assert len(list((state(world) / "scanned").iterdir())) == 3


MALWARE = "standin-malicious==1.0.0"
BUNDLE = {
    "node_modules/standin-good": {"version": "1.0.0"},
    "node_modules/standin-good/node_modules/standin-malicious": {"version": "1.0.0", "inBundle": 1},
}
METADATA = "lib/python3.11/site-packages/standin_malicious-1.0.0.dist-info/METADATA"


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "-r deps/base.txt", "deps/base.txt": f"{MALWARE}\t# why"},
        {"requirements.txt": "-c pins.txt", "pins.txt": MALWARE},
        {"package-lock.json": json.dumps({"packages": BUNDLE})},
        {"env/conda-meta/history": "", f"env/{METADATA}": ""},
        {".nox/CACHEDIR.TAG": "", ".nox/a/pyvenv.cfg": "", f".nox/a/{METADATA}": ""},
        {"../elsewhere/requirements.txt": MALWARE},
    ],
)
def test_malware_in_a_less_usual_place(world, ask, files):
    (world.project / "link").symlink_to(world.root / "elsewhere")
    for name, text in files.items():
        world.write(name, text)
    assert [each["name"] for each in ask("scan")[1]["blocked"]] == ["standin-malicious"]


def test_a_name_stays_private_without_the_variable_or_the_manager_that_made_it_so(
    world, ask, problems
):
    world.write("requirements.txt", "secret-lib==1.0.0\n")
    world.write(
        "yarn.lock", '__metadata:\n  version: 8\n\n"@corp/secret@npm:1":\n  version: 1.0.0\n'
    )
    world.write(
        ".yarnrc.yml", "npmScopes:\n  corp:\n    npmRegistryServer: https://corp.example/\n"
    )
    assert ask("scan", env={"PIP_INDEX_URL": "https://corp.example/simple"})[0] == 2
    assert ask("recheck")[1]["skipped"] == ask("scan")[1]["skipped"] == 2
    assert not [each for each in world.sfw.requests if "secret" in each["path"]]
    assert problems()[0][2].startswith("corp.example, which sfw does not check")
    assert problems(env={"HERMES_SFW_TRUSTED_SOURCES": "corp.example"}) == []


def test_the_denial_returns_with_the_package_and_ends_with_an_unlock(world, infected, by_hand, ask):
    infected()
    ask("scan")
    shutil.rmtree(world.project / "node_modules")
    assert decision(world, "node app.js")["decision"] == "allow"
    by_hand("npm ci")
    assert decision(world, "node app.js")["decision"] == "deny"
    assert ask("recheck")[1]["warnings"] == []
    world.sfw.set_verdict(BAD, "fine")
    assert f"`/sfw unlock {BAD}`" in ask("recheck")[1]["warnings"][0]
    unlock = f"from hermes_sfw.cli import chat; chat('unlock {BAD}')"
    world.run([sys.executable, "-c", unlock], env={"PYTHONPATH": str(ENTRY.parents[1])}, check=True)
    assert decision(world, "node app.js")["decision"] == "allow"


@pytest.mark.parametrize("case", ["root of a workspace", "local folder"])
def test_more_ways_by_which_it_has_come(world, by_hand, ask, problems, case):
    needs = {"dependencies": {"standin-parent": "1"}}
    if case == "local folder":
        world.write("lib/package.json", json.dumps({"name": "lib", "version": "1.0.0", **needs}))
        world.write("package.json", json.dumps({"dependencies": {"lib": "file:./lib"}}))
    else:
        world.write("package.json", json.dumps({"private": True, "workspaces": ["a"], **needs}))
    by_hand("npm install" if case == "local folder" else "yarn install")
    world.sfw.set_verdict(BAD, "malicious")
    follow(world, ask("scan")[1]["blocked"][0]["held"][0]["next_step"])
    assert problems() == []


def test_the_advice_names_the_requirements_file_too(world, infected, ask):
    infected("pip")
    path = world.write("requirements.txt", "Standin_Parent>=1\nstandin-good\n")
    (held,) = ask("scan")[1]["blocked"][0]["held"]
    assert f"Take Standin_Parent out of {path}." in held["next_step"]


def test_an_environment_that_was_active_once_is_not_forgotten(world, by_hand, ask, problems):
    world.write("requirements.txt", "standin-good==1.0.0\nstandin-parent\n")
    outside = world.venv(world.home / ".virtualenvs/app")
    by_hand(f"{outside}/bin/python -m pip install -r requirements.txt")
    world.sfw.set_verdict(BAD, "malicious")
    assert ask("scan", env={"VIRTUAL_ENV": str(outside)})[0] == ask("scan")[0] == 1
    assert problems() == [("blocked", "installed", f"{BAD}@1.0.0")]


def test_an_environment_that_was_made_after_the_scan_is_searched(world, by_hand, ask):
    world.write("requirements.txt", "standin-good==1.0.0\n")
    assert ask("scan")[0] == 0
    by_hand(f"{world.venv()}/bin/python -m pip install standin-parent")
    assert ask("exposed", BAD)[0] == 1


def test_the_first_task_scans_the_parts_that_an_install_has_not(world, by_hand, ask):
    world.run("git init -q", check=True)
    for folder in (".", "contest-ui", "tests/old"):
        world.init("npm", folder)
    by_hand("npm install standin-parent", cwd="contest-ui")
    by_hand("npm install standin-tool", cwd="tests/old")
    world.sfw.set_verdict(BAD, "malicious")
    assert cli(world, "run", "npm install standin-good").returncode == 0
    assert ask("report")[1]["checked"]["never_scanned"] == [str(world.project / "contest-ui")]
    world.write("Makefile", "all:\n\ttouch ran # npm\n")
    assert cli(world, "exec", "--", "make").returncode == 1
    assert not (world.project / "ran").exists()


def test_a_link_to_a_folder_of_projects_is_followed(world, ask):
    world.write(world.root / "disk/code/org/shop/requirements.txt", MALWARE)
    (world.home / "code").symlink_to(world.root / "disk/code")
    (world.home / "up").symlink_to("/")
    assert [each["name"] for each in ask("scan", world.home)[1]["blocked"]] == ["standin-malicious"]


@pytest.mark.parametrize("left_by", ["yarn1", "pnpm10", "bun"])
def test_the_advice_goes_by_the_manager_that_filled_the_project(
    world, by_hand, ask, problems, left_by
):
    world.use(left_by)
    world.init("npm")
    by_hand(f"{left_by[:4]} add standin-parent standin-good && rm -r node_modules && npm install")
    world.sfw.set_verdict(BAD, "malicious")
    advice = ask("scan")[1]["blocked"][0]["held"][0]["next_step"]
    follow(world, advice)
    for path in re.findall("Delete (.*?), or", advice):
        (world.project / path).unlink()
    assert problems() == [] and (world.project / "package-lock.json").exists()


@pytest.mark.parametrize("case", ["two members", "two groups", "a suspect too"])
def test_the_advice_works_where_one_removal_is_not_enough(world, by_hand, ask, problems, case):
    world.use("yarn4")
    if case == "two members":
        world.write("package.json", json.dumps({"private": True, "workspaces": ["a", "b"]}))
        for name in "ab":
            member = {"name": name, "dependencies": {"standin-parent": "1"}}
            world.write(f"{name}/package.json", json.dumps(member))
        by_hand("yarn install")
    elif case == "two groups":
        world.init("pypi")
        by_hand("uv add standin-parent && uv add --dev standin-parent && rm -r .venv")
    else:
        world.init("npm")
        by_hand("yarn add standin-parent standin-good")
        world.sfw.set_verdict("standin-good", "suspected")
    world.sfw.set_verdict(BAD, "malicious")
    assert ask("scan")[0] == 1
    advice = ask("report")[1]["attention"][0]["next_step"]
    if case != "two groups":
        assert advice.split("`")[1] in decision(world, "pytest")["reason"]
    follow(world, advice)
    assert problems() == []
