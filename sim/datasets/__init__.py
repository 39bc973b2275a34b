"""Data files. `readers` gives cells; `Dataset` gives them their meaning as bits and labels."""

from .prediction import Predictions, predict_file, read_inputs
from .training import FileFit, train_file

__all__ = ["FileFit", "Predictions", "predict_file", "read_inputs", "train_file"]
