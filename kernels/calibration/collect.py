"""Times the planner's cheapest kernels for each problem of timings.csv on this GPU, and adds them as a new run.

Usage: python3 kernels/calibration/collect.py WARPMAP CANDIDATES
"""

import csv
import json
import subprocess
import sys
import tempfile
from pathlib import Path

TIMINGS = Path(__file__).with_name("timings.csv")


def survey(warpmap: str, problems: list[str], candidates: str) -> dict[tuple[str, str], str]:
    """The microseconds of each problem and kernel."""
    with tempfile.NamedTemporaryFile("w") as file:
        print(*problems, sep="\n", file=file, flush=True)
        method = ["--candidates", candidates, "--rounds", "3", "--rest", "15", "--no-peer"]
        printed = subprocess.run([warpmap, "survey", file.name, *method], check=True, stdout=subprocess.PIPE, text=True)
    results = map(json.loads, printed.stdout.splitlines())
    return {(problems[result["line"] - 1], result["kernel"]): f"{result['microseconds']:.2f}" for result in results}


def main(warpmap: str, candidates: str) -> None:
    header, *rows = csv.reader(TIMINGS.read_text().splitlines())
    run = str(1 + max(int(row[0]) for row in rows))
    timings = survey(warpmap, sorted({row[1] for row in rows}), candidates)
    lines = [header, *rows, *([run, *key, time] for key, time in sorted(timings.items()))]
    staged = TIMINGS.with_suffix(".new")
    staged.write_text("".join(",".join(line) + "\n" for line in lines))
    staged.replace(TIMINGS)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*sys.argv[1:])
