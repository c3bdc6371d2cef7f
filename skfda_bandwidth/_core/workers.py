"""The one place that cuts work into blocks and hands them to joblib."""

import functools
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from numbers import Integral
from typing import Any, Generic, TypeVar

import joblib
from sklearn import get_config
from threadpoolctl import ThreadpoolController

R = TypeVar("R")

# Larger blocks are no faster, and would delay Ctrl-C.
_BLOCK_MIB = 24
_BLOCK_ROWS = 128
# With fewer rows a matrix product only waits for memory.
_FEWEST_ROWS = 16
_LARGEST_BLOCK_MIB = 128


def row_blocks(n_rows: int, width: int) -> list[slice]:
    """Cut rows into blocks, for work that holds `width` numbers per row."""
    row = 8 * max(width, 1) / 2**20
    budget = min(max(_BLOCK_MIB, _FEWEST_ROWS * row), _LARGEST_BLOCK_MIB)
    budget = min(budget, get_config()["working_memory"])
    size = int(min(max(budget / row, 1), _BLOCK_ROWS))
    return [
        slice(start, min(start + size, n_rows))
        for start in range(0, n_rows, size)
    ]


@dataclass(eq=False)
class _Job(Generic[R]):
    """The work that all blocks share, training data included."""

    work: Callable[[Any], R]

    def __sizeof__(self) -> int:
        # joblib's Dask backend sends an argument once, rather than with
        # every task, if the argument reports itself as large.
        return 2**20


def _run(job: _Job[R], block: Any) -> R:
    return job.work(block)


@functools.cache
def _thread_pools() -> Any:
    return ThreadpoolController()


@dataclass(frozen=True)
class Workers:
    """Who computes the blocks, and whether a progress bar shows it."""

    n_jobs: int | None = None
    verbose: int = 0

    def __post_init__(self) -> None:
        n_jobs: object = self.n_jobs
        if n_jobs is not None and not (
            isinstance(n_jobs, Integral) and n_jobs != 0
        ):
            raise ValueError(
                "n_jobs must be None, a number of threads or -1 for all "
                f"cores, got {n_jobs!r}."
            )

    def each(
        self, work: Callable[[Any], R], blocks: list[Any], label: str
    ) -> Iterator[R]:
        """Yield ``work(block)`` for each block, in order."""
        with ExitStack() as stack:
            results: Any = map(work, blocks)
            if len(blocks) > 1 and joblib.effective_n_jobs(self.n_jobs) > 1:
                # BLAS's own threads would fight ours for the cores.
                stack.enter_context(
                    _thread_pools().limit(limits=1, user_api="blas")
                )
                results = self._in_parallel(_Job(work), blocks)
            if self.verbose:
                # Here, as its import warns in a notebook without widgets.
                from tqdm.auto import tqdm

                results = stack.enter_context(
                    tqdm(results, desc=label, total=len(blocks))
                )
            yield from results

    def quiet(self) -> "Workers":
        """Return the same workers without a progress bar."""
        return Workers(self.n_jobs)

    def _in_parallel(self, job: _Job[R], blocks: list[Any]) -> Any:
        backend, _ = joblib.parallel.get_active_backend(prefer="threads")
        streams = backend.supports_return_generator
        return joblib.Parallel(
            n_jobs=self.n_jobs,
            prefer="threads",
            return_as="generator" if streams else "list",
        )(joblib.delayed(_run)(job, block) for block in blocks)
