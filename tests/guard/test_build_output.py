"""Which installs the output of an image build shows."""

import pytest

from hermes_sfw.guard.build_output import installs_in


@pytest.mark.parametrize(
    "output, installs",
    [
        ("#8 [web 4/6] RUN npm ci\n#8 DONE 2.1s\n", ["npm ci"]),
        ("#8 [ 4/10] RUN cd a && pip install b\n#9 CACHED\n#8 DONE 1.0s\n", ["pip install"]),
        ("#8 [web 4/6] RUN npm ci\n#9 [api 2/3] COPY . .\n#8 CACHED\n", []),
        ("#8 [2/3] RUN apt-get install -y npm curl && npm --version\n#8 DONE 1.0s\n", []),
        ("\x1b[34m => [2/3] RUN uv sync      8.3s\r\n", ["uv sync"]),
        (" => [2/3] RUN uv sync      0.0s\r\n => CACHED [2/3] RUN uv sync   0.0s\r\n", []),
        ("Step 4/7 : RUN npm ci\n ---> Running in 0a1b\n", ["npm ci"]),
        ("Step 4/7 : RUN npm ci\n ---> Using cache\n", []),
        ("[1/2] STEP 3/5: RUN cargo build\n", ["cargo build"]),
        ("STEP 3/5: RUN cargo build\n--> Using cache 0a1b\n", []),
        ("#7 [3/4] RUN npm ci\n#7 CACHED\n#7 [3/4] RUN npm ci\n#7 0.9 a\n", ["npm ci"]),
        ("#7 [3/4] RUN --mount=type=cache,target=/a npm ci\n#7 DONE 1.0s\n", ["npm ci"]),
        (" => [2/3] RUN apt-get update     && npm ci   4.0s\n", ["npm ci"]),
        ("Step 2/3 : RUN apk add nodejs yarn && corepack enable yarn\n", []),
        ("#8 [4/5] RUN npm ci\n#8 sha256:0a1b\n#8 ...\n#8 [4/5] RUN npm ci\n#8 CACHED\n", []),
        ("FROM node\nRUN npm ci\n", []),
        ("build\t2026-01-01T00:00:00Z #8 [4/6] RUN npm ci\n#8 DONE 1.0s\n", []),
    ],
)
def test_only_steps_that_ran_count(output, installs):
    assert installs_in(output) == [f"`{each}` runs in an image build" for each in installs]
