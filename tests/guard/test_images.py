"""An image build whose Dockerfile installs gets a note, since sfw cannot follow it."""

import pytest

from tests.guard.labelled import judge, label

INSTALLS = "FROM node\nCOPY . .\nRUN npm ci\n"
COPIES = "FROM node\n# RUN npm ci\nRUN apt-get install -y npm && npm --version\nCMD npm install\n"
SERVICE = "services:\n  web:\n    build:\n      context: ./web\n      dockerfile: 'dev.docker'\n"


def decision(folder, command, files, **settings):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())
    return judge(command, folder, **settings)


@pytest.mark.parametrize(
    "command, files",
    [
        ("docker build -t app .", {"Dockerfile": INSTALLS}),
        ("sudo docker buildx build web --platform linux/arm64", {"web/Dockerfile": INSTALLS}),
        ("cd web && docker image build -f ci/a .", {"web/ci/a": INSTALLS}),
        ("podman build", {"Containerfile": INSTALLS}),
        ("buildah bud .", {"Dockerfile": INSTALLS}),
        (f"docker build - <<EOF\n{INSTALLS}EOF", {}),
        ("docker --log-level debug build . --iidfile id", {"Dockerfile": INSTALLS}),
        ("docker build web", {"web/Dockerfile": "RUN ./setup.sh", "web/setup.sh": "npm ci"}),
        ("docker compose run --build web", {"compose.yml": SERVICE, "web/dev.docker": INSTALLS}),
        *(
            ("docker compose build", {"compose.yml": f"a:\n  build:{rest}", "Dockerfile": INSTALLS})
            for rest in ("\n    target: a", " ${FOLDER:-.}", " {context: .}", " # here\n\n    a: b")
        ),
        ("sh image.sh", {"image.sh": "docker build .", "Dockerfile": INSTALLS}),
        ("docker compose build", {"compose.yaml": SERVICE, "web/dev.docker": INSTALLS}),
        (
            "docker-compose -f ops/a.yml up --build -d",
            {"ops/a.yml": "services:\n  web:\n    build: ..\n", "Dockerfile": INSTALLS},
        ),
    ],
)
def test_each_way_to_build(tmp_path, command, files):
    found = decision(tmp_path, command, files)
    assert label(found) == "unchecked" and "`npm ci` runs" in found.reason


@pytest.mark.parametrize(
    "dockerfile",
    [
        "\ufeffFROM a\r\nrun apt-get update \\\r\n  # next\r\n  && pip install a\r\n",
        "RUN --mount=type=cache,target=/a --network=host uv sync",
        'RUN ["npm", "ci"]',
        'RUN [ "sh", "-c", "cd a && yarn" ]',
        "RUN a && \\\n\n  npm ci",
        "RUN echo $((1<<2))\nRUN npm ci",
        "RUN docker build . && npm ci",
        "".join(f"RUN apk add a{number}\n" for number in range(100)),
        "RUN [ -f a ] || cargo build",
        "RUN <<EOF\nset -e\nnpm ci\nEOF\n",
        "RUN cat <<EOF >a\nhello\nEOF\nRUN sudo npm ci",
    ],
)
def test_each_way_to_write_a_step(tmp_path, dockerfile):
    assert label(decision(tmp_path, "docker build .", {"Dockerfile": dockerfile})) == "unchecked"


@pytest.mark.parametrize(
    "command, files",
    [
        ("docker build .", {"Dockerfile": COPIES}),
        ("docker build .", {"Dockerfile": "RUN cat <<EOF >a\nnpm ci\nEOF\n"}),
        ("docker build -f other .", {"Dockerfile": INSTALLS, "other": COPIES}),
        ("docker build --help", {"Dockerfile": INSTALLS}),
        ("docker build --check .", {"Dockerfile": INSTALLS}),
        ("cd db && docker build .", {"Dockerfile": INSTALLS, "db/Containerfile": COPIES}),
        ("docker build https://git.example/a.git", {"Dockerfile": INSTALLS}),
        ("docker compose exec a tsc --build", {"compose.yml": SERVICE, "web/dev.docker": INSTALLS}),
        ("docker compose build", {"compose.yml": "a:\n  # build: .", "Dockerfile": INSTALLS}),
        ("docker compose build", {"compose.yml": SERVICE, "dev.docker": INSTALLS}),
        ("docker run build", {"Dockerfile": INSTALLS}),
        ("docker compose logs build", {"compose.yml": SERVICE, "web/dev.docker": INSTALLS}),
        ("docker compose build", {"compose.yml": "services: {}", "Dockerfile": INSTALLS}),
        ("ssh host 'docker build . && make install'", {"Dockerfile": INSTALLS}),
    ],
)
def test_the_rest_is_left_alone(tmp_path, command, files):
    assert label(decision(tmp_path, command, files)) == "allow"


@pytest.mark.parametrize("settings", [{"unchecked": "block"}, {"deny_packages": "evil"}])
def test_the_users_rules_apply(tmp_path, settings):
    files = {"Dockerfile": "RUN npm install evil"}
    assert decision(tmp_path, "docker build .", files, **settings).action == "deny"


@pytest.mark.parametrize("step", ["echo 'exec app' > start.sh", "npm publish"])
def test_a_step_changes_nothing_about_this_machine(tmp_path, step):
    files = {"Dockerfile": f"RUN {step}", "start.sh": "npm ci", "ci.sh": "npm ci; docker build ."}
    assert decision(tmp_path, "docker build . && sh start.sh", files).action == "route"
    assert decision(tmp_path, "sh ci.sh", files).action == "route"


def test_many_services_leave_room_to_read_the_rest(tmp_path):
    services = "".join(f"s{number}:\n  build: s{number}\n" for number in range(20))
    files = {f"s{number}/Dockerfile": INSTALLS for number in range(20)}
    files |= {"compose.yml": services, "setup.sh": "npm ci"}
    assert decision(tmp_path, "docker compose build && sh setup.sh", files).action == "route"
