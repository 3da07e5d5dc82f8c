"""The command on a wide file, against merely reading that file."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from pycare.cli import main
from r_reference.benchmarks.races import simulate
from r_reference.benchmarks.timing import Row, in_python, medians, within


def command() -> Iterator[Row]:
    X, y = simulate(200, 19_999)
    with TemporaryDirectory() as folder:
        data, report = Path(folder, "data.csv"), Path(folder, "report.txt")
        pd.DataFrame(X).add_prefix("x").assign(y=y).round(4).to_csv(data, index=False)

        def run() -> None:
            if main(["car", str(data), "--target", "y", "--output", str(report)]):
                raise RuntimeError("the command failed")

        times = medians({"ours": in_python(run), "pandas": in_python(lambda: pd.read_csv(data))})
    task = "`pycare car` on a CSV file, 200 x 20,000"
    yield within(task, times["ours"], "pandas.read_csv", times["pandas"], 2)
