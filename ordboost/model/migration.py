"""Bring the description in an older model file up to the present format."""

from dataclasses import asdict
from typing import Any

from ordboost.model.record import ESTIMATOR_NAMES, FitRecord


def from_version_1(document: dict[str, Any]) -> dict[str, Any]:
    """Version 1 kept its record, its members' settings and its outputs' names in one loose `info`."""
    info = document["info"]
    chosen, params = info.get("chosen", {}), info.get("params", {})
    record = {name: info.get(name, default) for name, default in asdict(FitRecord()).items()}
    if "estimator" in info:
        record["task"] = {name: task for task, name in ESTIMATOR_NAMES.items()}[info["estimator"]]
        record["settings"] = {name: value for name, value in chosen.items() if name in params}
    if marks := record["row_marks"]:  # a few rows, which can show an overlap but never rule one out
        record["row_marks"] = [marks | {"below": 0}]
    if held_out := record["held_out"]:
        record["held_out"] = held_out | {"shuffled_score": None}
    n_members = min(chosen.get("n_members", 1), 64)
    return {name: value for name, value in document.items() if name != "info"} | {
        "exposure_column": None,
        "gate": None,
        "outputs": list(map(str, info.get("quantiles" if document["link"] == "sorted" else "targets", []))),
        "members": [{"weight": 1 / n_members, "settings": chosen}] * n_members,
        "record": record,
    }
