"""The real sfw blocks Socket's harmless placeholder. Opt in with `scripts/check -m live`."""

import os

import pytest

from hermes_sfw import SFWConfig, SFWManager
from hermes_sfw.install.request import Request
from hermes_sfw.install.submit import submit
from hermes_sfw.managers import recognise

SELF_CHECK = ("npm", "pack", "lodahs@0.0.1-security")  # use no other: many are live malware


@pytest.mark.live
def test_the_real_firewall_blocks_the_placeholder(tmp_path, monkeypatch):
    monkeypatch.setenv("HERMES_HOME", str(tmp_path / "home"))  # an empty cache, and no lock
    manager = SFWManager(SFWConfig(sfw_bin=os.environ.get("HERMES_SFW_SFW_BIN", "sfw")))
    status = manager.status()
    if not status["usable"]:
        pytest.skip(status["cause"])
    op, command = recognise(SELF_CHECK), " ".join(SELF_CHECK)
    result = submit(
        Request(command, manager.config, manager.profile, workdir=tmp_path, operation=op)
    )
    assert (result.verdict, result.blocked) == ("blocked", ["lodahs"]), result
    assert list(tmp_path.glob("*.tgz")) == []
