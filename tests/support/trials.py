"""Small trial tables. SciPy is imported on use, so that test collection stays fast."""

from importlib.util import find_spec

import numpy as np

from cudlog_trainer.trials.records import TrialOptions, read_trial_table
from support.environment import require

require(find_spec("scipy") and find_spec("matplotlib"), "needs the stats extra")


def create_table(sequences, effect=0.0, seed=0, **columns):
    """Return CSV text with a cow for each sequence, such as "AB", and the measure y.

    Treatment B adds `effect`. Each keyword is a column: a function of the cow's index and period.
    """
    rng, lines = np.random.default_rng(seed), [",".join(["animal,period,treatment,y", *columns])]
    for cow, sequence in enumerate(sequences):
        cow_mean = rng.normal(450, 30)
        for period, treatment in enumerate(sequence, 1):
            value = rng.normal(cow_mean + effect * (treatment == "B"), 10)
            cells = [f"c{cow}", period, treatment, round(value, 1)]
            cells += [get_cell(cow, period) for get_cell in columns.values()]
            lines.append(",".join(map(str, cells)))
    return "\n".join(lines) + "\n"


def write_table_file(directory, text):
    (directory / "trial.csv").write_text(text, encoding="utf-8")
    return directory / "trial.csv"


def analyse_table(directory, text, **options):
    from cudlog_trainer.trials.analysis import analyse_trial

    options = TrialOptions(**options)
    return analyse_trial(read_trial_table(write_table_file(directory, text), options), options)
