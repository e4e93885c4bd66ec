import threading

import requests
from greeter import app
from werkzeug.serving import make_server


def test_it_greets_over_loopback():
    server = make_server("127.0.0.1", 0, app)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    assert requests.get(f"http://127.0.0.1:{server.port}/you").text == "hello: you\n"
