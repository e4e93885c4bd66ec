import yaml
from flask import Flask

app = Flask(__name__)


@app.get("/<name>")
def greet(name):
    return yaml.safe_dump({"hello": name})
