from fractions import Fraction
from pathlib import Path
from runpy import run_path

import pytest

from ..oracles import ORACLES

SCRIPT = run_path(str(Path(__file__).parents[2] / "docs/figures.py"))


def test_the_exact_plot_meets_the_known_chances():
    odd, even, _ = SCRIPT["exact_figure"]([3, 4], trials=2000).axes[0].lines
    for line, inputs, samples in ((odd, 3, 3), (even, 4, 4)):
        chances = ORACLES["storable"][inputs - 1]["p_storable_for_P_from_1"]
        high, low = map(Fraction, chances[samples - 1 : samples + 1])
        crossing = samples + (high - 0.5) / (high - low)
        assert line.get_ydata()[0] * inputs == pytest.approx(crossing, abs=0.2)
