"""The processes that an MPI launcher started, or else this one alone."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import Any, TypeVar

from clathra.errors import UnsupportedError
from clathra.inspiral._errors import Reported, describe, require

T = TypeVar("T")

# What Open MPI's, MPICH's and Intel's, MVAPICH's and Slurm's launchers set.
_SIZES = ("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE", "SLURM_STEP_NUM_TASKS")


class Ranks:
    def __init__(self) -> None:
        self.rank, self.size, self.rank_on_node = 0, 1, 0
        self._world: Any = None

    def join(self) -> None:
        """Starts MPI if a launcher started several ranks."""
        launched = next((int(os.environ[name]) for name in _SIZES if name in os.environ), 1)
        if launched == 1:
            return
        purpose = f"a search on {launched} ranks"
        require("mpi4py", purpose, "mpi4py").rc.thread_level = "funneled"
        mpi = require("mpi4py.MPI", purpose, "mpi4py")
        world = mpi.COMM_WORLD
        if world.size != launched:
            raise UnsupportedError(
                f"the launcher started {launched} ranks, but MPI counts {world.size}; use the launcher of the MPI "
                "library that mpi4py loads"
            )
        # This kind of communicator passes messages of over 2 GB.
        self._world = require("mpi4py.util.pkl5", purpose, "mpi4py").Intracomm(world)
        self.rank, self.size = world.rank, world.size
        self.rank_on_node = world.Split_type(mpi.COMM_TYPE_SHARED).rank

    def gather(self, own: T) -> list[T]:
        """Each rank's value on rank 0, and none on the others."""
        return [own] if self._world is None else self._world.gather(own) or []

    def all_gather(self, own: T) -> list[T]:
        return [own] if self._world is None else self._world.allgather(own)

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """For work that is short, and likely to fail on all ranks alike. The first failure is printed, once."""
        failure = None
        try:
            yield
        except Exception as error:
            failure = describe(error)
        for status, message in filter(None, self.all_gather(failure)):
            if self.rank == 0:
                print(f"error: {message}", file=sys.stderr, flush=True)
            raise Reported(status)

    def abort(self, status: int) -> int:
        """Ends the other ranks, which would otherwise wait for this one."""
        if self._world is not None:
            self._world.Abort(status)
        return status
