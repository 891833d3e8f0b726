"""X-ray, electron and neutron structure factors by exact summation, and their gradients."""

from clathra.xray._factors import Gradients, StructureFactors, structure_factors
from clathra.xray._model import Model, read_model, read_reflections

__all__ = ["Gradients", "Model", "StructureFactors", "read_model", "read_reflections", "structure_factors"]
