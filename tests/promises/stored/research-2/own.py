from functools import partial

import numpy as np

from threshnet.sim import Layer, Network

LEANS = np.array([0.25, -0.25])


class Tally:
    ties = frozenset({0})

    def __init__(self, floor):
        self.floor = floor

    @property
    def threshold(self):
        return self.floor - 1

    def signs(self, sums, rng):
        return [rng.choice([-1, 1]) if each in self.ties else np.sign(each) for each in sums]


def voting(tally):
    def vote(x, y, rng, *, settings, share=1.0):
        sums = share * (y @ x) + settings["lean"] * LEANS.sum()
        return Network([Layer([tally.signs(sums, rng)], [tally.threshold])])

    return vote


rule = partial(voting(Tally(1)), settings={"lean": 2, "name": "vote"})
