"""Backpropagation, one training at a time."""

import math

from .jit import helper, kernel


@helper
def _field(w, h, x, hidden):
    d = len(x)
    for j in range(hidden):
        a = w[j * (d + 1)]
        for i in range(d):
            a += w[j * (d + 1) + 1 + i] * x[i]
        h[j] = 1 / (1 + math.exp(-a))
    if hidden == 0:
        for i in range(d):
            h[i] = x[i]
    top = hidden * (d + 1)
    a = w[top]
    for j in range(len(h)):
        a += w[top + 1 + j] * h[j]
    return a


@kernel
def train_one(w, step, h, x, y, hidden, rate, momentum, updates):
    m, d = x.shape
    period, top = (199 // m + 1) * m, hidden * (d + 1)
    for t in range(updates):
        p = t % m
        o = 1 / (1 + math.exp(-_field(w, h, x[p], hidden)))
        delta = rate * ((y[p] > 0) - o) * o * (1 - o)
        for j in range(hidden):
            e = delta * w[top + 1 + j] * h[j] * (1 - h[j])
            step[j * (d + 1)] += e
            for i in range(d):
                step[j * (d + 1) + 1 + i] += e * x[p, i]
        step[top] += delta
        for j in range(len(h)):
            step[top + 1 + j] += delta * h[j]
        for k in range(len(w)):
            w[k] += step[k]
            step[k] *= momentum
        if (t + 1) % period == 0 or t + 1 == updates:
            right = 0
            for q in range(m):
                right += _field(w, h, x[q], hidden) * y[q] > 0
            if right == m:
                return True
    return False
