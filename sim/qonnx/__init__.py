"""Networks to and from QONNX, the format of Brevitas and FINN."""

from .exporting import export_qonnx
from .importing import import_qonnx

__all__ = ["export_qonnx", "import_qonnx"]
