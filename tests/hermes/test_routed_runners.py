"""Download under the firewall, run outside it."""

import json

import pytest

from tests.hermes.host import Host, verdict

SECRET = {"DEPLOY_TOKEN": "for the program only"}
RAN = "standin-tool ran with [a b] [--stdin] [--fail]\ninput"
SCRIPT = '# /// script\n# dependencies = ["%s"]\n# ///\nimport %s.program as p\nexit(p.main())\n'
REPORT = 'fn main() { print!("{:?}", std::env::var("CARGO_HTTP_CAINFO").ok()); }\n'
BACKEND = """import zipfile
def build_editable(folder, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(f"{folder}/app-1.0.0-py3-none-any.whl", "w") as wheel:
        wheel.writestr("app.py", "print('editable')")
        for name, text in {
            "METADATA": "Metadata-Version: 2.1\\nName: app\\nVersion: 1.0.0\\n",
            "WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
            "RECORD": "",
        }.items():
            wheel.writestr(f"app-1.0.0.dist-info/{name}", text)
    return "app-1.0.0-py3-none-any.whl"
"""


@pytest.fixture
def host(world, monkeypatch):
    return Host(world, monkeypatch)


def run_tool(host, runner):
    return host.terminal(f"{runner} 'a b' --stdin --fail", input="input", env=SECRET)


def assert_ran_outside(world, result):
    assert (result["output"], result["exit_code"]) == (RAN, 3), result
    seen = world.sfw.environment_of("standin-tool")
    assert seen["HTTPS_PROXY"] == world.env["HTTPS_PROXY"]
    assert "SSL_CERT_FILE" not in seen
    assert seen.items() >= SECRET.items()
    assert world.raw_hosts == []


def assert_blocked(world, result, name="standin-malicious-tool"):
    assert (verdict(result), result["sfw"]["blocked"]) == ("blocked", [name]), result
    assert result["exit_code"] != 0
    assert not world.sfw.ran(name)
    assert world.raw_hosts == []


def depend_on(world, name, more=""):
    project = (world.init("pypi") / "pyproject.toml").read_text()
    world.write("pyproject.toml", project.replace("[]", json.dumps([name])) + more)


def forget_sfw(world):
    world.remove("sfw")
    return len(world.sfw.calls)


@pytest.mark.parametrize(
    ("tool", "runner"),
    [
        ("npm", "npx -y {}"),
        ("npm", "npm exec --yes --package={0} -- {0}"),
        ("pnpm10", "pnpm dlx {}"),
        ("pnpm12", "pnpm dlx {}"),
        ("uv", "uvx {}"),
        ("uv", "uv tool run {}@latest"),
        ("uv", "uv run --with {0} {0}"),
    ],
)
def test_a_runner_fetches_behind_the_firewall_and_runs_outside(world, host, tool, runner):
    world.use(tool)
    result = run_tool(host, runner.format("standin-tool"))
    assert_ran_outside(world, result)
    assert verdict(result) == "clean"
    assert_blocked(world, run_tool(host, runner.format("standin-malicious-tool")))


@pytest.mark.parametrize(
    ("tool", "runner"), [("yarn4", "yarn dlx -q"), ("bun", "bunx"), ("pipx", "pipx run")]
)
def test_a_runner_with_one_phase_runs_behind_the_firewall(world, host, tool, runner):
    world.use(tool)
    result = run_tool(host, f"{runner} standin-tool")
    assert (result["output"], result["exit_code"], verdict(result)) == (RAN, 3, "clean"), result
    seen = world.sfw.environment_of("standin-tool")
    assert seen["HTTPS_PROXY"] != world.env["HTTPS_PROXY"]
    assert seen.items() >= SECRET.items()
    assert_blocked(world, run_tool(host, f"{runner} standin-malicious-tool"))


def test_a_generator_stays_behind_the_firewall_because_it_installs(world, host):
    program = (
        "#!/usr/bin/env node\n"
        "require('child_process').execSync('npm install standin-malicious');\n"
    )
    world.sfw.add("npm", "create-app", program=True, files={"program.js": program})
    world.init("npm")
    assert_blocked(world, host.terminal("npm create -y app"), "standin-malicious")
    result = host.terminal("npm create -y standin-malicious")
    assert_blocked(world, result, "create-standin-malicious")


def test_install_scripts_of_the_fetch_see_no_secret(world, host):
    world.sfw.add("npm", "standin-tool", program=True, needs=["standin-snoop"])
    assert_ran_outside(world, run_tool(host, "npx -y standin-tool"))
    assert "DEPLOY_TOKEN" not in world.sfw.environment_of("standin-snoop")


def test_a_local_program_needs_no_sfw(world, host):
    world.init("npm")
    assert verdict(host.terminal("npm install standin-tool")) == "clean"
    world.write("src/index.js", "")
    calls = forget_sfw(world)
    for runner in ("npx standin-tool", "cd src && npm exec -- standin-tool"):
        result = run_tool(host, runner)
        assert_ran_outside(world, result)
        assert verdict(result) is None
    result = host.terminal("npx -y standin-good")
    assert (verdict(result), result["exit_code"]) == ("refused", 1)
    assert (len(world.sfw.calls), world.raw_hosts) == (calls, [])


@pytest.mark.parametrize(
    "runner", ["uv run standin-tool", "uv run script.py", "uvx standin-tool", "./run.sh"]
)
def test_uv_needs_sfw_only_while_there_is_something_to_fetch(world, host, runner):
    depend_on(world, "standin-tool")
    world.write("script.py", SCRIPT % ("standin-tool", "standin_tool"))
    world.write("run.sh", '#!/bin/sh\nuv run standin-tool "$@"\n', executable=True)
    first = run_tool(host, runner)
    assert (first["output"], verdict(first)) == (RAN, "clean"), first
    if runner != "./run.sh":
        assert_ran_outside(world, first)
    calls = forget_sfw(world)
    assert run_tool(host, runner)["output"] == RAN
    assert (len(world.sfw.calls), world.raw_hosts) == (calls, [])


def test_uv_run_is_blocked_by_a_dependency_of_the_project_or_the_script(world, host):
    depend_on(world, "standin-malicious-tool")
    world.write("script.py", SCRIPT % ("standin-malicious-tool", "standin_malicious_tool"))
    for command in ("uv run python -V", "uv run script.py", "uv run - < script.py"):
        assert_blocked(world, host.terminal(command))


def test_an_editable_project_is_built_behind_the_firewall(world, host):
    build = '[build-system]\nrequires = ["standin-leaf"]\nbuild-backend = "backend"\n'
    depend_on(world, "standin-good", build + 'backend-path = ["."]\n')
    world.write("backend.py", BACKEND)
    result = host.terminal("uv run -m app")
    assert (result["output"], verdict(result)) == ("editable\n", "clean"), result
    forget_sfw(world)
    assert host.terminal("uv run -m app")["output"] == "editable\n"
    assert world.raw_hosts == []


def test_python_from_a_heredoc_runs_outside_too(world, host):
    depend_on(world, "standin-tool")
    code = "import os, standin_tool\nprint('SSL_CERT_FILE' in os.environ)"
    assert host.terminal(f"uv run python - <<'END'\n{code}\nEND")["output"] == "False\n"


def test_cargo_fetches_behind_the_firewall_and_builds_outside(world, host):
    manifest = (world.init("cargo") / "Cargo.toml").read_text()
    world.write("src/main.rs", REPORT)
    result = host.terminal("cargo build -q")
    assert (result["exit_code"], verdict(result), world.sfw.calls) == (0, None, []), result

    world.write("Cargo.toml", manifest + 'standin-malicious = "1"\n')
    assert_blocked(world, host.terminal("cargo test"), "standin-malicious")

    world.write("Cargo.toml", manifest + 'standin-parent = "1"\n')
    result = host.terminal("cargo run -q")
    assert (result["output"], verdict(result)) == ("None", "clean"), result

    forget_sfw(world)
    result = host.terminal("cargo test -q")
    assert (result["exit_code"], verdict(result), world.raw_hosts) == (0, None, []), result


@pytest.mark.parametrize(
    ("tool", "command"),
    [
        ("npm", "npx -y standin-tool"),
        ("pnpm10", "pnpm dlx standin-tool"),
        ("pnpm12", "pnpm dlx standin-tool"),
        ("uv", "uvx standin-tool"),
        ("cargo", "cargo build"),
    ],
)
def test_the_run_phase_cannot_download_what_the_fetch_left_out(world, host, tool, command):
    world.use(tool)
    manifest = world.init("cargo") / "Cargo.toml"
    manifest.write_text(manifest.read_text() + 'standin-good = "1"\n')
    world.write(world.bin / "sfw", "#!/bin/sh\n# A stand-in that fetches nothing.\n", True)
    result = host.terminal(command, env=(proxy := world.open_proxy()).env)
    assert result["exit_code"] != 0
    assert proxy.hits == []
