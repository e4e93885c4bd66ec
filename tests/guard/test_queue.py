"""A command is judged in every directory where the earlier ones of its batch may leave it."""

import pytest

from hermes_sfw.config import SFWConfig
from hermes_sfw.guard.decision import Rules, Situation
from hermes_sfw.guard.queue import decide_after


@pytest.mark.parametrize(
    ("queued", "command", "expected"),
    [
        (["ls"], "sh setup.sh", "allow"),
        (["cd web"], "sh setup.sh", "route"),
        (["cd web", "cd .."], "sh setup.sh", "deny"),
        (["cd web && test -f nothing && cd .."], "sh setup.sh", "deny"),
        (["pushd web && make && popd"], "sh setup.sh", "deny"),
        (['cd "$(pick)" && make && cd {root}'], "sh setup.sh", "deny"),
        (["cd web && make && cd .."], "ls", "allow"),
        (['cd "$(pick)"'], "git status", "allow"),
        (["cd web && make && cd .."], "npm ci; ls", "route"),
        (["echo ls > new.sh"], "sh new.sh", "deny"),
    ],
)
def test_a_command_after_others(tmp_path, queued, command, expected):
    (tmp_path / "setup.sh").write_text("echo harmless\n")
    (tmp_path / "web").mkdir()
    (tmp_path / "web/setup.sh").write_text("npm ci\n")
    queued = [text.format(root=tmp_path) for text in queued]

    decision = decide_after(
        queued, command, str, Situation(str(tmp_path)), lambda: Rules(SFWConfig())
    )

    assert decision.action == expected
