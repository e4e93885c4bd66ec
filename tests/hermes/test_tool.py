"""The `sfw` tool in real Hermes, on the local backend."""

import json

from tests.support import canned, tools
from tests.support.hermes import sfw, terminal

STATUS = ("sfw", {"action": "status"})
NO_APPROVALS = """
def register(ctx):
    import tools.approval, tools.terminal_tool
    del tools.approval.check_all_command_guards
"""


def test_it_runs_where_the_agent_is(world, hermes):
    app = world.init("npm", "my app")
    other = world.init("npm", "my app/öther")
    venv = world.venv()
    world.write(app / "bin/sfw", "#!/bin/sh\ntouch impostor\n", executable=True)
    world.write(hermes.home / ".env", "OPENROUTER_API_KEY=provider-key-one\n")
    world.sfw.add("npm", "vite")
    world.sfw.add("pypi", "tiktoken")
    enter = "source .venv/bin/activate; cd my*; export MINE=$'two\\nlines' PATH=$PWD/bin:$PATH"
    talk = hermes.run(
        terminal(enter),
        sfw("pip install standin-snoop tiktoken==1.0.0"),
        sfw("npm install vite"),
        sfw("npm install standin-good", workdir="öther", verbose=True),
        terminal("pwd"),
        STATUS,
        env={"ANTHROPIC_API_KEY": "provider-key-two"},
    )
    _, pip, npm, elsewhere, pwd, status = talk.results
    assert (pip["success"], pip["installed"]) == (True, ["standin-snoop", "tiktoken"])
    assert pip["command"] == "pip install standin-snoop tiktoken==1.0.0"
    assert world.find("tiktoken") == world.find("tiktoken", under=venv) != []
    assert world.sfw.environment_of("standin-snoop")["MINE"] == "two\nlines"
    assert "provider-key" not in json.dumps(world.sfw.calls)
    assert npm["installed"] == ["vite"] and (app / "node_modules/vite").is_dir()
    assert "Socket Firewall" not in npm["stdout"] + npm["stderr"]
    assert "Protected by Socket Firewall" in elsewhere["stderr"]
    assert (other / "node_modules/standin-good").is_dir()
    assert pwd["output"] == str(app)
    assert (status["usable"], status["binary"]) == (True, str(world.bin / "sfw"))
    assert not (app / "impostor").exists()


def test_a_redirect_gives_a_call_that_works(world, hermes):
    app = world.init("npm", "app")

    def follow(results):
        call = json.loads(json.loads(results[0])["error"].partition("tool_call: ")[2])
        return call["name"], call["arguments"]

    install = terminal("npm i standin-good | tail -3", workdir=str(app))
    raw, followed = hermes.run(install, follow).results
    assert raw["error"].splitlines()[:2] == [
        "dependency operation blocked by hermes-sfw. run it with the sfw tool instead:",
        f"sfw action=run command='npm i standin-good' workdir='{app}'",
    ]
    assert followed["success"] and (app / "node_modules/standin-good").is_dir()
    assert world.raw_hosts == []


def test_enforce_direct_off_leaves_the_terminal_alone(world, hermes):
    world.init("npm")
    hermes.run(terminal("npm install standin-good"), env={"HERMES_SFW_ENFORCE_DIRECT": "off"})
    assert world.raw_hosts and world.sfw.calls == []


def test_bad_arguments_and_denied_commands_are_refused(world, hermes):
    world.init("npm")
    hermes.configure({"approvals": {"deny": ["npm install standin-leaf*"], "timeout": 1}})
    cases = [
        (("sfw", {}), "`action`"),
        (("sfw", {"action": "install"}), "`action`"),
        (("sfw", {"action": ["run"]}), "`action`"),
        (("sfw", {"action": "run"}), "`command`"),
        (sfw(["npm", "install"]), "`command`"),
        (sfw("npm install", verbose={}), "`verbose`"),
        (sfw("npm install", workdir=["a"]), "`workdir`"),
        (sfw("npx cowsay"), "not allowed"),
        (sfw("npm install standin-leaf"), "approval"),
        (sfw("npm install 'DROP TABLE users'"), "approval"),
    ]
    talk = hermes.run(*(call for call, _ in cases), mode="chat")
    for (call, words), result in zip(cases, talk.results, strict=True):
        if tools.IS_FORK and "verdict" not in result:  # it checks the arguments' types itself
            assert words.strip("`") in result["error"], call
        else:
            assert result["verdict"] == "refused" and words in result["error"], call
    assert world.sfw.calls == []


def test_it_refuses_when_approvals_are_unavailable(world, hermes):
    hermes.add_plugin("breaker", NO_APPROVALS)
    (result,) = hermes.run(sfw("pip install standin-good")).results
    assert result["verdict"] == "refused" and "unavailable" in result["error"]
    assert world.sfw.calls == []


def test_hermess_stop_flag_ends_the_install(world, hermes):
    pids = world.project / "pids"
    canned.script(world, "echo so far; sleep 600 & echo $! $$ > both; mv both pids; wait")
    hermes.stop_when(pids)
    (result,) = hermes.run(sfw("npm install a")).results
    assert (result["verdict"], result["stdout"]) == ("interrupted", "so far\n")
    assert canned.survivors(pids) == []


def test_a_terminal_whose_directory_is_gone(world, hermes):
    world.init("npm")
    steps = terminal("mkdir gone && cd gone && rmdir ../gone"), sfw("pip install standin-good")
    assert hermes.run(*steps).results[1]["installed"] == ["standin-good"]
