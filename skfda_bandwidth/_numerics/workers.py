"""Run blocks of work through joblib, and share results between targets.

`Workers` maps a function over blocks, in parallel and with a progress bar if
asked. `SharedWork` is a cache for the targets of one fit: the columns of y
that each get a model of their own, on the same curves.
"""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import ContextDecorator, ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from typing import Generic, TypeVar, cast

import joblib
from sklearn import config_context, get_config
from threadpoolctl import ThreadpoolController

from .arrays import Floats

T = TypeVar("T")
R = TypeVar("R")


@dataclass(eq=False)
class _Job(Generic[T, R]):
    """The work that all blocks share, training data included."""

    work: Callable[[T], R]
    config: dict[str, object] = field(default_factory=get_config)

    def __sizeof__(self) -> int:
        # joblib's Dask backend sends an argument once, rather than with
        # every task, if the argument reports itself as large.
        return 2**20


def _run(job: _Job[T, R], block: T) -> R:
    """Do the job's work on one block, under the caller's configuration."""
    # scikit-learn's configuration is local to a thread. Its own Parallel
    # carries it too, but resets the process's warning filters in each task.
    with config_context(**job.config):
        return job.work(block)


class _OneBlasThread(ContextDecorator):
    """A context that limits BLAS to one thread, where more would compete.

    They compete with our own threads. And NumPy and SciPy each bring a BLAS
    whose idle threads spin, which makes many small calls to both in turn up to
    ten times slower. The limit holds for the whole process, so callers are
    counted, and the last to leave lifts it.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._callers = 0
        self._limits = ExitStack()

    @cached_property
    def _pools(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self._lock:
            if not self._callers:
                self._limits.enter_context(self._pools.limit(limits=1))
            self._callers += 1

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._callers -= 1
            if not self._callers:
                self._limits.close()


ONE_BLAS_THREAD = _OneBlasThread()


@dataclass(frozen=True)
class Workers:
    """Runs work on blocks, and says whether to show progress and warnings.

    Attributes:
        n_jobs: The number of workers, as in joblib.
        verbose: Whether to show progress bars.
        shares_memory: Whether to use threads, whatever joblib's backend is.
        warns: Whether a prediction may warn of curves that are far from all
            the training curves.
    """

    n_jobs: int | None = None
    verbose: int = 0
    shares_memory: bool = False
    warns: bool = True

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
        self, work: Callable[[T], R], blocks: Sequence[T], label: str
    ) -> Iterator[R]:
        """Yield ``work(block)`` for each block, in order."""
        n_jobs = joblib.effective_n_jobs(self.n_jobs) if len(blocks) > 1 else 1
        with ExitStack() as stack:
            results: Iterable[R] = map(work, blocks)
            if n_jobs > 1:
                stack.enter_context(ONE_BLAS_THREAD)
                results = _in_parallel(
                    _Job(work), blocks, n_jobs, self.shares_memory
                )
            yield from self.shown(results, len(blocks), label)

    __call__ = each

    def shown(self, items: Iterable[R], total: int, label: str) -> Iterator[R]:
        """Yield the items, under a progress bar if one is wanted."""
        with self.progress(total, label) as advance:
            for item in items:
                yield item
                advance(1)

    @contextmanager
    def progress(
        self, total: int, label: str
    ) -> Iterator[Callable[[int], object]]:
        """Show a bar if one is wanted; yield a function that advances it."""
        if not self.verbose:
            yield lambda steps: None
            return
        # Imported late, as the import warns in a notebook without widgets.
        from tqdm.auto import tqdm

        with tqdm(desc=label, total=total, smoothing=0) as bar:
            yield bar.update

    @property
    def quiet(self) -> "Workers":
        """A copy that shows no progress bars."""
        return replace(self, verbose=0)

    @property
    def muted(self) -> "Workers":
        """A copy that does not warn, for callers that report far curves."""
        return replace(self, warns=False)

    @property
    def threads(self) -> "Workers":
        """A copy that uses threads, for data too large to send elsewhere."""
        n_jobs = min(joblib.effective_n_jobs(self.n_jobs), joblib.cpu_count())
        return Workers(n_jobs, shares_memory=True)


# For work that already runs inside a worker.
SERIAL = Workers(1)


def _in_parallel(
    job: _Job[T, R], blocks: Sequence[T], n_jobs: int, shares_memory: bool
) -> Iterable[R]:
    """Return the job's results on the blocks, in order, through joblib.

    The user's joblib backend is followed, unless the work needs threads.
    """
    backend, _ = joblib.parallel.get_active_backend(prefer="threads")
    # The multiprocessing backend uses plain pickle, which cannot send a local
    # function, so threads replace it.
    if isinstance(backend, joblib.parallel.MultiprocessingBackend):
        shares_memory = True
    if shares_memory:
        backend = joblib.parallel.ThreadingBackend(nesting_level=1)
    results: Iterable[R] = joblib.Parallel(
        n_jobs=n_jobs,
        backend=backend if shares_memory else None,
        prefer="threads",
        return_as="generator" if backend.supports_return_generator else "list",
    )(joblib.delayed(_run)(job, block) for block in blocks)
    return results


@dataclass(eq=False)
class SharedWork:
    """A cache of the work that several targets have in common.

    It keeps nothing unless it was opened by `shared_by`, and it is empty after
    pickling.

    Attributes:
        targets: All the responses, of shape (rows of X, targets).
        kept: By the id of an owner, its latest (owner, key, result) entries.
            Holding the owner keeps its id from being reused.
    """

    targets: Floats | None = None
    kept: dict[int, deque[tuple[object, Hashable, object]]] | None = None

    def once(self, owner: object, key: Hashable, build: Callable[[], T]) -> T:
        """Return the result of `build`, cached by `key` and `id(owner)`."""
        if self.kept is None:
            return build()
        # Keep two results: one for a screening round on a subset of the rows,
        # and one for the final fit. Targets that are known on different rows
        # share nothing, and their results must not fill the memory.
        latest = self.kept.setdefault(id(owner), deque(maxlen=2))
        for _, known, result in list(latest):
            if known == key:
                return cast(T, result)
        found = build()
        latest.append((owner, key, found))
        return found

    def __reduce__(self) -> tuple[object, ...]:
        return SharedWork, ()


@contextmanager
def shared_by(targets: Floats) -> Iterator[SharedWork]:
    """Yield a cache for the `with` block; with one target it keeps nothing."""
    shared = SharedWork(targets, {}) if targets.shape[1] > 1 else SharedWork()
    try:
        yield shared
    finally:
        shared.targets = shared.kept = None
