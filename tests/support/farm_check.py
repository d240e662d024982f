"""A user who answers validation excerpts from known labels."""

from itertools import islice

import numpy as np

from cudlog_herd.farm import read_farm
from cudlog_trainer.farm_check.excerpts import save_answer
from cudlog_trainer.farm_check.sampling import draw_excerpt


class FarmSimulator:
    """`labels` has each animal's true movements, in Unix seconds. They are all of eating."""

    def __init__(self, herd, path, labels, seed=0):
        self.herd, self.path, self.labels = herd, path, labels
        self._rng = np.random.default_rng(seed)

    def draw_excerpt(self):
        return draw_excerpt(self.herd, read_farm(self.herd), self._rng)

    def answer_excerpt(self, excerpt):
        labels = [
            label
            for label in self.labels[excerpt.animal]
            if excerpt.start_s <= (label.start_s + label.end_s) / 2 < excerpt.end_s
        ]
        return save_answer(
            self.herd, excerpt.id, "eating" if labels else "idle", labels, "technician", 0
        )

    def answer_excerpts(self, count=None):
        """Answer `count` excerpts, or all that there are, and return them."""
        return list(map(self.answer_excerpt, islice(iter(self.draw_excerpt, None), count)))
