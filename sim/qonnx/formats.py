"""Says what a file is that is no ONNX model, and how to get one from it."""

import re
from pathlib import Path

_TF2ONNX = "convert it to ONNX with `python -m tf2onnx.convert {} --output model.onnx`"
_FROM_KERAS = (
    "load it in Python, with Larq if it uses that, and convert it to ONNX with "
    "tf2onnx.convert.from_keras(model, output_path='model.onnx')"
)
_FROM_TORCH = (
    "a PyTorch checkpoint; load it into its model in Python, and write ONNX with "
    "brevitas.export.export_qonnx or torch.onnx.export"
)
_SAVED_MODEL = f"a TensorFlow SavedModel; {_TF2ONNX.format('--saved-model FOLDER')}"
# How each kind of file starts. An archive shows its kind in the names of its first entries.
_KINDS = {
    rb"version https://git-lfs": "a Git LFS pointer; run `git lfs pull`",
    rb"\x1f\x8b": "gzipped; unpack it first",
    rb"\x89HDF": f"an HDF5 file, as Keras saves a model; {_FROM_KERAS}",
    rb"PK.*(config\.json|model\.weights\.h5)": f"a Keras model; {_FROM_KERAS}",
    rb"PK.*(data\.pkl|/data/|/version)|\x80\x02\x8a\x0a\x6c\xfc": _FROM_TORCH,
    rb"PK": "an archive; unpack it, or export the model as QONNX if it is a checkpoint",
    rb"\x80[\x02-\x05]": "a pickle, which could run code and is never read; export ONNX instead",
    rb'.{4}\0{4}\{"': "a safetensors file, with weights but no graph; export ONNX from its model",
    rb".{4}TFL3": f"a TensorFlow Lite model; {_TF2ONNX.format('--tflite FILE')}",
    rb'\s*\{.{0,99}"threshnet-network"': "a network of threshnet's already; use it as it is",
}


def foreign_kind(path: Path, start: bytes = b"") -> str | None:
    """What a folder, or a file with this `start`, is instead of a model, and what to do."""
    if path.name == "saved_model.pb" or (path / "saved_model.pb").is_file():
        return _SAVED_MODEL
    if path.is_dir():
        return "a folder; give the .onnx file"
    found = (kind for pattern, kind in _KINDS.items() if re.match(pattern, start, re.DOTALL))
    return next(found, None)
