"""The scripts of a publish are a task, and its upload goes where it would without us."""

import pytest

from tests.hermes.host import verdict
from tests.standin.firewall import proxy_variables
from tests.standin.server import Response, Server
from tests.tasks.test_around_the_shims import BAD, with_scripts

PUBLISHERS = {
    "npm": "npm publish",
    "pnpm10": "pnpm publish --force",
    "pnpm12": "pnpm publish --force",
    "yarn1": "yarn publish --non-interactive",
    "bun": "bun publish",
}


@pytest.fixture
def uploads(world):
    """The uploads that reach the user's proxy, which plays every registry."""
    received = []

    def answer(request):
        if request.method != "PUT":
            return Response(404, b"{}")
        received.append(request.path)
        return Response(200, b"{}")

    with Server(answer, world.sfw.authority.context) as proxy:
        world.env.update(proxy_variables(proxy.url, world.sfw.authority.certificate))
        world.env["https_proxy"] = proxy.url
        public = world.run("npm config get registry").stdout.strip()
        login = f"{public.removeprefix('https:')}:_authToken=made-up"
        world.write(".npmrc", f"registry={public}\n{login}\nalways-auth=true\n")
        yield received


def add_setting(world, line):
    world.write(".npmrc", f"{(world.project / '.npmrc').read_text()}{line}\n")


@pytest.mark.parametrize("tool", PUBLISHERS)
def test_the_upload_is_not_read_and_starts_no_sfw(world, host, uploads, tool):
    world.use(tool)
    add_setting(world, f"cafile={world.sfw.authority.certificate}")  # the relay's would fail
    with_scripts(world, prepublishOnly="npm run build", build="true")
    result = host().terminal(PUBLISHERS[tool])
    assert (verdict(result), result["exit_code"], uploads) == (None, 0, ["/app"]), result
    assert world.sfw.calls == []


@pytest.mark.parametrize("settings", [{}, {"relay": False}, {"sandbox": "strict"}])
@pytest.mark.parametrize("command", ["npm publish", "make release"])
def test_it_keeps_the_proxy_in_its_files(world, host, uploads, command, settings):
    add_setting(world, f"https-proxy={world.env['HTTPS_PROXY']}")
    world.env.update(dict.fromkeys(("HTTPS_PROXY", "https_proxy"), "http://127.0.0.1:9"))
    with_scripts(world, prepublishOnly="npm run build", build="true")
    world.write("Makefile", "release:\n\tnpm publish\n")
    result = host(**settings).terminal(command)
    assert (verdict(result), result["exit_code"], uploads) == (None, 0, ["/app"]), result


@pytest.mark.parametrize("command", ["npm publish", "pnpm publish --force", "make release"])
def test_a_manager_that_its_script_starts_by_path_meets_the_net(world, host, uploads, command):
    with_scripts(world, prepublishOnly=f"{world.bin}/uv pip install --target $TMPDIR/a {BAD}")
    world.write("Makefile", "release:\n\tnpm publish\n")
    assert (verdict(host().terminal(command)), uploads) == ("blocked", [])


@pytest.mark.parametrize("manager", ["npm", "pnpm"])
@pytest.mark.parametrize("event", ["prepublishOnly", "prepack"])
def test_the_scripts_of_a_publish_are_a_task(world, host, manager, event):
    uploads, world.env["NO_PROXY"] = [], "127.0.0.1"
    with Server(lambda request: uploads.append(request.method) or Response(200, b"{}")) as registry:
        world.write(".npmrc", f"{registry.url.removeprefix('http:')}/:_authToken=made-up\n")
        publish, plugin = f"{manager} publish --force --registry {registry.url}", host()
        with_scripts(world, **{event: f"npx -y --registry=$PUBLIC {BAD}-tool"})
        public = world.run("npm config get registry").stdout.strip()
        assert verdict(plugin.terminal(f"PUBLIC={public} {publish}")) == "blocked"
        assert not world.sfw.ran(f"{BAD}-tool") and "PUT" not in uploads
        with_scripts(world, **{event: "npm run build"}, build="true")
        result = plugin.terminal(publish)
        assert (verdict(result), result["exit_code"]) == (None, 0) and "PUT" in uploads, result


def test_a_pack_that_installs_nothing_has_no_verdict(world, host):
    with_scripts(world, prepack="npm run build", build="true")
    result = host().terminal("npm pack")
    assert (verdict(result), result["exit_code"]) == (None, 0), result


def test_the_scripts_of_a_pack_have_the_net(world, host):
    with_scripts(world, prepack=f"{world.bin}/uv pip install --target $TMPDIR/a {BAD}")
    assert verdict(host().terminal("npm pack")) == "blocked"


@pytest.mark.parametrize("settings", [{"relay": False}, {"sandbox": "strict"}])
def test_without_the_net_such_a_manager_is_stopped(world, host, uploads, settings):
    with_scripts(world, prepublishOnly=f"{world.bin}/uv pip install --target $TMPDIR/a {BAD}")
    world.env |= world.open_proxy().env
    assert verdict(host(**settings).terminal("npm publish")) == "refused"
    assert not world.find(BAD, under=world.root / "tmp")


@pytest.mark.parametrize("command", ["npm pack", "npm publish --dry-run"])
def test_an_npm_that_gets_around_hook_and_net_is_reported(world, host, command):
    proxy = world.open_proxy()
    world.env |= proxy.env
    world.write("a/b/c/package.json", '{"dependencies": {"standin-good": "1"}}')
    install = f"NODE_OPTIONS= node $npm_execpath install --https-proxy {proxy.url}"
    with_scripts(world, prepack=f"cd a/b/c && npm_config_dry_run= {install}")
    assert verdict(host().terminal(command)) == "unchecked"
