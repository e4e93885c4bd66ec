"""pip, which also keeps the index pages that it reads. It has no option for that.

Usage: python pip_keeping_pages.py FOLDER PIP_ARGUMENT...
"""

import sys
from pathlib import Path

from pip._internal.cli.main import main
from pip._internal.network.session import PipSession

send = PipSession.send


def send_and_keep(session, request, **options):
    response = send(session, request, **options)
    if response.ok and "simple.v1+json" in response.headers.get("Content-Type", ""):
        Path(sys.argv[1], f"{Path(request.url).name}.json").write_bytes(response.content)
    return response


if __name__ == "__main__":
    PipSession.send = send_and_keep
    sys.exit(main(sys.argv[2:]))
