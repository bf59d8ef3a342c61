"""Writes the dashboards' JSON into dashboards/, or into the folder given as an argument."""

import json
import sys
from pathlib import Path

import journeys
import overview
import pipeline
import retention
import traffic

if __name__ == "__main__":
    folder = Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).resolve().parent.parent
    for module in (overview, retention, traffic, journeys, pipeline):
        (folder / f"{module.__name__}.json").write_text(json.dumps(module.DASHBOARD, indent=2) + "\n")
