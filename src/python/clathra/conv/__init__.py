"""Two-dimensional convolution, as in `torch.nn.functional`, in floats or in quantized integers."""

from clathra.conv._layer import Conv2d, conv2d
from clathra.conv._quantization import FixedPoint, Integer, QLinear

__all__ = ["Conv2d", "FixedPoint", "Integer", "QLinear", "conv2d"]
