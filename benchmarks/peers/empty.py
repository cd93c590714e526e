"""The most that a FastAPI service can do: check that the body is a flat item, and answer with constants."""

from fastapi import FastAPI

app = FastAPI()


@app.post("/")
async def constants(item: dict[str, float | str | None]) -> dict[str, float]:
    return {"q10": 90.0, "q50": 100.0, "q90": 110.0}
