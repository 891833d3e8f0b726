import numpy as np
import pytest

import clathra


@pytest.fixture
def rng():
    return np.random.default_rng(1)


@pytest.fixture
def work():
    """Gives the programs built and arrays allocated since it was last asked."""
    device = clathra._device.resolve(None)
    last = [device.usage()]

    def since():
        last.append(device.usage())
        return last[-1].programs_built - last[-2].programs_built, last[-1].allocations - last[-2].allocations

    return since
