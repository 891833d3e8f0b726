"""PyTorch's tensors as input, beside PyTorch's own results."""

import pytest
import torch

from clathra.conv import conv2d


@pytest.mark.parametrize("arguments", [(), (2, 1), ((1, 2), (2, 0), 2), (1, "same", (1, 3))])
@pytest.mark.parametrize("device", ["cpu", *(["cuda"] if torch.cuda.is_available() else [])])
def test_tensors_give_pytorchs_tensor(arguments, device):
    torch.manual_seed(1)
    layer, x = torch.nn.Conv2d(4, 6, (3, 2)), torch.randn(2, 4, 12, 13)
    with torch.no_grad():
        expected = torch.nn.functional.conv2d(x, layer.weight, layer.bias, *arguments)
        found = conv2d(x.to(device), layer.weight, layer.bias, *arguments)
    assert found.device.type == device
    torch.testing.assert_close(found.cpu(), expected, rtol=0, atol=1e-5)


def test_a_gradient_is_never_dropped_silently():
    with pytest.raises(ValueError, match="weight requires a gradient"):
        conv2d(torch.ones(1, 1, 3, 3), torch.nn.Conv2d(1, 1, 1).weight)
