from fastapi.testclient import TestClient
from readings import app


def test_the_median_is_the_middle_value():
    assert TestClient(app).post("/median", json=[9, 1, 2]).json() == 2
