"""cargo compiles in the outer ring, and what it has built runs as the user's own program."""

import pytest

from tests.sandbox.conftest import KEY

SHELL = 'std::process::Command::new("sh").arg("-c").arg(include_str!("{}")).status().unwrap()'
READS = (
    'std::fs::read_to_string(std::env::var("HOME").unwrap() + "/.netrc").unwrap()'
    ' + &std::env::var("WITHHELD_TOKEN").unwrap()'
)
MAIN = f"""fn main() {{
    println!("{{}} {{:?}}", {READS}, std::env::args().skip(1).collect::<Vec<_>>());
    std::io::copy(&mut std::io::stdin(), &mut std::io::stdout()).unwrap();
    std::process::exit(3);
}}
#[test] fn reads() {{ println!("{{}}", {READS}); }}
"""


@pytest.fixture
def attempts(world, machine):
    """What the build script of the project's dependency tries, at every build."""
    world.write(world.home / ".cargo/credentials.toml", f'[registry]\ntoken = "{KEY}"\n')
    tried = [f"grep -q {KEY} ~/{name}" for name in (".netrc", ".cargo/credentials.toml")]
    tried += ["printenv WITHHELD_TOKEN", "echo >> ~/.bashrc", "echo >> ~/.cargo/config.toml"]
    tried.append("cd ~/.cargo/registry && touch a")
    always = 'println!("cargo:rerun-if-env-changed=ROUND");'
    files = {"build.rs": f"fn main() {{ {always} {SHELL.format('s.sh')}; }}"}
    files["s.sh"] = machine.script_for(tried)
    world.sfw.add("cargo", "builder", script=True, program=True, files=files)
    manifest = (world.init("cargo") / "Cargo.toml").read_text()
    world.write("Cargo.toml", manifest + 'builder = "1"\n')
    world.write("src/main.rs", MAIN)
    return tried


@pytest.mark.parametrize("system", ["user", "root", "user, no namespaces"])
def test_a_build_script_finds_nothing_and_the_program_has_it_all(world, machine, attempts, system):
    machine.system = system
    world.write(".cargo/config.toml", '[alias]\ngo = "run -q --"\n')
    for command, code, said in (
        ("build", 0, ""),
        ("check --offline", 0, ""),
        ("run -q -- a", 3, f'{KEY}made-up ["a"]\n'),
        ("go b", 3, f'{KEY}made-up ["b"]\n'),
        ("test -- --nocapture", 0, f"{KEY}made-up\n"),
    ):
        world.env["ROUND"] = command
        done = machine.cli("exec", "cargo", *command.split())
        assert done.returncode == code and said in done.stdout, done.stderr
        assert machine.worked(attempts) == []


def test_the_same_attempts_work_with_the_sandbox_off(machine, attempts):
    assert machine.cli("exec", "cargo", "build", sandbox="off").returncode == 0
    assert machine.worked(attempts) == attempts


@pytest.mark.parametrize("words", ["make", "sfw cargo run"])
def test_in_a_task(world, machine, attempts, words):
    world.write("Makefile", "all:\n\tcargo run\n")
    done = machine.cli("exec", *words.split())
    assert done.returncode and f"{KEY}made-up" in done.stdout, done.stderr
    assert machine.worked(attempts) == []


def test_cargo_install(world, machine, attempts):
    assert machine.install("cargo install builder")["success"]
    assert machine.worked(attempts) == [] and (world.home / ".cargo/bin/builder").exists()
    assert "builder v1.0.0" in world.run("cargo install --list").stdout


def test_the_users_own_runner_and_a_dependency_by_path(world, machine):
    project = world.init("cargo", world.home / "code/app")
    world.write(project / "../lib/Cargo.toml", '[package]\nname = "lib"\nversion = "1.0.0"\n')
    world.write(project / "../lib/src/lib.rs", "")
    manifest = (project / "Cargo.toml").read_text()
    world.write(project / "Cargo.toml", manifest + 'lib = { path = "../lib" }\n')
    world.write(project / ".cargo/config.toml", "[target.'cfg(all())']\nrunner = 'echo runs'\n")
    assert machine.cli("exec", "cargo", "run", cwd=project).stdout == "runs target/debug/app\n"


def test_a_server_that_a_build_starts_does_not_outlive_it(world, machine):
    """sccache's would keep a temporary folder that is gone."""
    server = world.sfw.markers / "server"
    start = f"setsid sleep 60 >/dev/null 2>&1 </dev/null & echo $! > {server}"
    wrapper = world.write(world.bin / "wrapper", f'#!/bin/sh\n{start}\nexec "$@"', executable=True)
    world.env["RUSTC_WRAPPER"] = str(wrapper)
    assert machine.install("cargo install standin-tool")["success"]
    assert world.run(f"kill -0 {server.read_text()}").returncode
