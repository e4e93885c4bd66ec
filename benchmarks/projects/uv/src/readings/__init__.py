import numpy
from fastapi import FastAPI

app = FastAPI()


@app.post("/median")
def median(values: list[float]) -> float:
    return float(numpy.median(values))
