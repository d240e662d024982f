"""Simulated forage trials. pandas is imported on use, so that test collection stays fast."""

import json
from importlib.util import find_spec
from itertools import product

import numpy as np

from support.cli import run_cli
from support.environment import require

require(find_spec("statsmodels"), "needs the stats extra")


def create_trial():
    """Return a DataFrame of four cells, each with three recordings of five bites and five chews."""
    import pandas as pd

    rng, rows = np.random.default_rng(0), []
    for species, height, index in product(("rye", "clover"), ("tall", "short"), range(3)):
        mean = 0.3 + 0.2 * (species == "rye") + rng.normal(0, 0.03)
        rows += [
            (f"{species}-{height}-{index}", species, height, kind, *rng.normal(mean, 0.02, 2))
            for kind in ("bite", "chew") * 5
        ]
    columns = ["recording", "species", "height", "kind", "amplitude", "duration"]
    return pd.DataFrame(rows, columns=columns)


def write_trial(directory, trial, **csv_options):
    trial.to_csv(directory / "trial.csv", index=False, **csv_options)
    return directory / "trial.csv"


def run_forage_stats(*arguments):
    """Return the JSON output of the command as a DataFrame."""
    import pandas as pd

    result = run_cli("forage-stats", *arguments, "--format", "json", check=True)
    return pd.DataFrame(json.loads(result.stdout))
