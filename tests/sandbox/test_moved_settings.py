"""Start-up folders stay protected when XDG_CONFIG_HOME moves them."""

import pytest


@pytest.mark.parametrize("ending", ["", "/"])
def test_they_can_be_neither_replaced_nor_created(machine, ending):
    world = machine.world
    world.write(world.home / "dotfiles/fish/config.fish", "")
    (world.home / "settings").mkdir()
    (world.home / "settings/fish").symlink_to(world.home / "dotfiles/fish")
    world.env["XDG_CONFIG_HOME"] = f"{world.home}/settings{ending}"
    harmless = "mkdir ~/settings/a-tool"
    service = "mkdir -p ~/settings/systemd/user"
    _, worked = machine.tries(["rm ~/settings/fish", service, harmless])
    assert worked == [harmless]
