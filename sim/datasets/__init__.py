"""Training and predicting on data files, which `tables` reads."""

from .prediction import Predictions, predict_file, read_inputs
from .training import FileFit, train_file

__all__ = ["FileFit", "Predictions", "predict_file", "read_inputs", "train_file"]
