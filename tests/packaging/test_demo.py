"""scripts/demo tells the whole story, and says that its firewall is a stand-in."""

import sys

from tests.support import tools


def test_the_demo(world):
    world.remove("sfw")
    done = world.run([sys.executable, tools.REPO / "scripts/demo"], check=True, timeout=300)
    assert "STAND-IN" in done.stdout.partition("\n\n")[0]
    for line in (
        "sfw action=run command='npm install standin-parent'",
        'installed: ["standin-leaf", "standin-parent"]',
        'blocked: ["standin-malicious"]',
        "standin-malicious in node_modules: absent",
    ):
        assert line in done.stdout
    assert list(world.tmp.iterdir()) == []
