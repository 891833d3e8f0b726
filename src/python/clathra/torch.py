"""Structure factors as a differentiable function of PyTorch's tensors."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch

from clathra import _arguments
from clathra.xray import StructureFactors

__all__ = ["structure_factors"]


def structure_factors(factors: StructureFactors, **values: torch.Tensor) -> torch.Tensor:
    """
    Compute F for a model with the given values, so that a loss of F has gradients by them.

    Parameters
    ----------
    factors : clathra.xray.StructureFactors
        The model and its reflections. It is updated with `values`, and supplies all other values.
    **values : Tensor
        Any of `sites`, `cartesian`, `occupancies`, `u_iso`, `u_aniso`, `added_u_iso`, `f_prime` and `f_double_prime`,
        as `clathra.xray.Model.replace` takes them.

    Returns
    -------
    Tensor
        F for each reflection, in the precision of `factors` and on the first tensor's device. It can be differentiated
        once.
    """
    if not isinstance(factors, StructureFactors):
        raise _arguments.wrong_type("factors", "a clathra.xray.StructureFactors", factors)
    for name, value in values.items():
        if not isinstance(value, torch.Tensor) or value.is_complex():
            raise _arguments.wrong_type(name, "a real tensor", value)
    return _StructureFactors.apply(factors, tuple(values), *values.values())


class _StructureFactors(torch.autograd.Function):  # type: ignore[misc]
    @staticmethod
    def forward(context: Any, factors: StructureFactors, names: tuple[str, ...], *values: torch.Tensor) -> torch.Tensor:
        arrays = {name: value.detach().cpu().double().numpy() for name, value in zip(names, values, strict=True)}
        factors.update(**arrays)
        context.factors, context.model, context.names = factors, factors.model, names
        context.forms = [(value.shape, value.device, value.dtype) for value in values]
        return torch.from_numpy(factors.run()).to(values[0].device if values else "cpu")

    @staticmethod
    @torch.autograd.function.once_differentiable  # type: ignore[untyped-decorator]
    def backward(context: Any, by_factor: torch.Tensor) -> tuple[torch.Tensor | None, ...]:
        # Another call may have moved the atoms since this one's forward pass.
        factors, latest = context.factors, context.factors.model
        if latest is not context.model:
            factors.update(context.model)
        try:
            # PyTorch's gradient by a complex number is dT/dA + i dT/dB too.
            by = factors.gradients(by_factor.numpy(force=True))._asdict()
        finally:
            if latest is not context.model:
                factors.update(latest)
        if "u_iso" in context.names or "added_u_iso" in context.names:
            is_isotropic = np.isnan(context.model.added_u_iso)
            by["u_iso"], by["added_u_iso"] = by["u_iso"] * is_isotropic, by["u_iso"] * ~is_isotropic
        gradients = [
            torch.from_numpy(by[name]).sum_to_size(shape).to(device, dtype)
            for name, (shape, device, dtype) in zip(context.names, context.forms, strict=True)
        ]
        return None, None, *gradients
