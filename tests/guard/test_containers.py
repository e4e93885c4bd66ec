"""An image build gets one note, since sfw cannot follow it."""

import pytest

from tests.guard.labelled import judge, label


@pytest.mark.parametrize(
    "command",
    [
        "docker build -t app .",
        "sudo docker buildx build web --platform linux/arm64",
        "cd web && docker image build -f ci/a .",
        "podman build",
        "buildah bud .",
        "docker --log-level debug build . --iidfile id",
        "docker compose run --build web",
        "docker-compose -f ops/a.yml up --build -d",
        "docker compose build && docker build .",
    ],
)
def test_each_way_to_build(tmp_path, command):
    found = judge(command, tmp_path)
    assert (label(found), len(found.notes)) == ("unchecked", 1) and "image build" in found.reason
    assert judge(command, tmp_path, unchecked="block").action == "deny"


@pytest.mark.parametrize(
    "command",
    [
        "docker build --help",
        "docker build --check .",
        "docker compose exec a tsc --build",
        "docker run build",
        "docker compose logs build",
        "docker compose up -d",
    ],
)
def test_the_rest_is_left_alone(tmp_path, command):
    assert label(judge(command, tmp_path)) == "allow"
