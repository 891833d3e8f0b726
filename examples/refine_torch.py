"""Shakes a deposited model, and refines it against its data with PyTorch until R-free stops falling.

python examples/refine_torch.py MODEL DATA

It exits with 1 if R-free did not fall. There are no restraints on the geometry, which a real refinement needs.
"""

import argparse
import sys

import numpy as np
import torch

import clathra.torch
from clathra import xray

SHAKE = 0.4  # Å, root mean square
MOST_CYCLES = 10


def refine(fmodel: xray.FModel, factors: xray.StructureFactors, cartesian: torch.Tensor) -> None:
    """Takes some steps of least squares on the work set, with the scales and the solvent held fixed."""
    work = ~fmodel.free
    f_obs, k_total, f_bulk = (torch.tensor(own[work]) for own in (fmodel.f_obs, fmodel.k_total, fmodel.f_bulk))
    optimizer = torch.optim.LBFGS([cartesian], max_iter=5, line_search_fn="strong_wolfe")

    def loss() -> torch.Tensor:
        optimizer.zero_grad()
        f_model = k_total * (clathra.torch.structure_factors(factors, cartesian=cartesian) + f_bulk)
        target = (f_obs - f_model.abs()).square().sum() / f_obs.square().mean()
        target.backward()
        return target

    optimizer.step(loss)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("model", help="a PDB or mmCIF file")
    parser.add_argument("data", help="an MTZ or mmCIF file with a free set")
    options = parser.parse_args()

    deposited = xray.read_model(options.model)
    shifts = np.random.default_rng(0).normal(0, SHAKE / np.sqrt(3), (len(deposited), 3))
    shaken = deposited.replace(cartesian=deposited.cartesian + shifts)
    fmodel = xray.FModel(shaken, options.data)
    if fmodel.r_free is None:
        parser.error(f"{options.data} has no free set")
    factors = xray.StructureFactors(shaken, fmodel.hkl[~fmodel.free], tolerance=1e-4)
    cartesian = torch.tensor(shaken.cartesian, requires_grad=True)

    first = best = fmodel.r_free
    print(f"shaken   R-work {fmodel.r_work:.4f}  R-free {first:.4f}")
    for cycle in range(1, MOST_CYCLES + 1):
        refine(fmodel, factors, cartesian)
        fmodel.update(cartesian=cartesian.detach().numpy())
        fmodel.rescale()
        print(f"cycle {cycle:<2} R-work {fmodel.r_work:.4f}  R-free {fmodel.r_free:.4f}")
        if fmodel.r_free >= best:
            break
        best = fmodel.r_free
    print(f"R-free fell from {first:.4f} to {best:.4f}" if best < first else "R-free did not fall")
    return 0 if best < first else 1


if __name__ == "__main__":
    sys.exit(main())
