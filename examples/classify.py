"""Names what a photograph shows, with a network that was trained on ImageNet, such as ResNet-18.

python examples/classify.py resnet18.onnx photograph.jpg --labels imagenet_classes.txt

PyTorch writes such a model with `torch.onnx.export(torchvision.models.resnet18(weights="DEFAULT").eval(),
torch.zeros(1, 3, 224, 224), "resnet18.onnx")`. This needs Pillow.
"""

import argparse
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from clathra.network import Session

SIDE = 224
MEAN, DEVIATION = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)


def prepare(path: Path) -> NDArray[np.float32]:
    """The middle seven eighths of the shorter side, normalised as in training, as a batch of one in NCHW."""
    with Image.open(path) as stored:
        upright = ImageOps.exif_transpose(stored).convert("RGB")
    square = ImageOps.crop(ImageOps.fit(upright, (256, 256), Image.Resampling.BILINEAR), (256 - SIDE) // 2)
    return ((np.asarray(square) / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)[None].astype(np.float32)


parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
parser.add_argument("model", type=Path)
parser.add_argument("photograph", type=Path)
parser.add_argument("--labels", type=Path, help="a text file with a line for each class")
options = parser.parse_args()

session = Session(options.model)
scores = session.run(None, {session.get_inputs()[0].name: prepare(options.photograph)})[0][0]
shares = np.exp(scores - scores.max())
labels = options.labels.read_text().splitlines() if options.labels else [""] * len(scores)
for index in np.argsort(-scores)[:5]:
    print(f"{shares[index] / shares.sum():6.1%}  class {index}  {labels[index]}")
