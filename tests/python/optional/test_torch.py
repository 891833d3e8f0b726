"""PyTorch's tensors as input, beside PyTorch's own results, and structure factors as a differentiable function."""

import numpy as np
import pytest
import torch

import clathra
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


U = [0.05, 0.08, 0.03, 0.01, -0.02, 0.005]


def planned(**settings):
    """One atom of each kind of U."""
    sites = [[0.1, 0.2, 0.3], [0.7, 0.4, 0.1], [0.3, 0.9, 0.6]]
    model = clathra.xray.Model(
        [7, 8, 9, 90, 105, 90], "P 21", ["Se", "C", "O"], sites, u_iso=0.04, u_aniso=[[np.nan] * 6, U, U]
    )
    return clathra.xray.StructureFactors(model.replace(added_u_iso=[0, np.nan, 0.02]), d_min=3.5, **settings)


@pytest.mark.parametrize("coordinates", ["sites", "cartesian"])
def test_structure_factors_pass_gradcheck(coordinates):
    factors = planned()
    values = {
        coordinates: getattr(factors.model, coordinates),
        "occupancies": [0.9, 0.5, 1.0],
        "u_iso": [0.04, 0.1, 0.1],
        "u_aniso": factors.model.u_aniso,
        "added_u_iso": factors.model.added_u_iso,
        "f_prime": [-2.0, 0.0, 0.3],
        "f_double_prime": 0.5,
    }
    tensors = [torch.tensor(value, dtype=torch.float64, requires_grad=True) for value in values.values()]

    def f_calc(*tensors):
        return clathra.torch.structure_factors(factors, **dict(zip(values, tensors, strict=True)))

    assert torch.autograd.gradcheck(f_calc, tensors)


def test_two_evaluations_in_one_loss_keep_their_own_atoms():
    factors = planned()
    sites = torch.tensor(factors.model.sites, requires_grad=True)

    def loss(sites):
        first, second = (clathra.torch.structure_factors(factors, sites=own) for own in (sites, sites * 1.1))
        return (first.conj() * second).real.sum()

    assert torch.autograd.gradcheck(loss, [sites])
    loss(sites).backward()
    np.testing.assert_array_equal(factors.model.sites, sites.detach() * 1.1)


def test_single_precision_follows_double_and_bad_values_are_refused():
    found = []
    for dtype, kind in (np.complex64, torch.float32), (np.complex128, torch.float64):
        factors = planned(dtype=dtype)
        sites = torch.tensor(factors.model.sites, dtype=kind, requires_grad=True)
        f = clathra.torch.structure_factors(factors, sites=sites)
        assert f.real.dtype == kind
        f.abs().sum().backward()
        found.append(sites.grad)
    torch.testing.assert_close(found[0], found[1].float(), rtol=0, atol=1e-4 * found[1].abs().max().item())
    with pytest.raises(TypeError, match="sites must be a real tensor"):
        clathra.torch.structure_factors(factors, sites=factors.model.sites)
