"""Structure factors and their gradients, and models against measured data."""

from clathra.xray._factors import Gradients, StructureFactors, structure_factors
from clathra.xray._fmodel import FModel, Measurements, Shell, Solvent
from clathra.xray._model import Model, read_model, read_reflections

__all__ = [
    "FModel",
    "Gradients",
    "Measurements",
    "Model",
    "Shell",
    "Solvent",
    "StructureFactors",
    "read_model",
    "read_reflections",
    "structure_factors",
]
