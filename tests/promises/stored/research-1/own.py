import numpy as np

from threshnet.sim import Layer, Network


def vote(x, y, rng):
    return Network([Layer([np.where(y @ x > 0, 1, -1)], [0])])


def coins(rng, samples, inputs):
    return rng.choice([-1, 1], (samples, inputs)), rng.choice([-1, 1], samples)
