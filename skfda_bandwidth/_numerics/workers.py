"""Cut work into blocks for joblib, and share it between targets."""

import threading
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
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
    # scikit-learn's configuration is local to a thread. Its own Parallel
    # carries it too, but resets the process's warning filters in each task.
    with config_context(**job.config):
        return job.work(block)


class _OneBlasThread:
    """Limits BLAS, whose threads would fight ours for the cores.

    The limit holds for the whole process, so the last caller lifts it.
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


_ONE_BLAS_THREAD = _OneBlasThread()


@dataclass(frozen=True)
class Workers:
    """Who computes the blocks, and whether bars and warnings tell of it."""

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
                stack.enter_context(_ONE_BLAS_THREAD)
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
        """Show a bar if one is wanted; yield what moves it on."""
        if not self.verbose:
            yield lambda steps: None
            return
        # Here, as its import warns in a notebook without widgets.
        from tqdm.auto import tqdm

        with tqdm(desc=label, total=total, smoothing=0) as bar:
            yield bar.update

    @property
    def quiet(self) -> "Workers":
        """The same workers, without progress bars."""
        return replace(self, verbose=0)

    @property
    def muted(self) -> "Workers":
        """The same workers, for a caller that itself reports far curves."""
        return replace(self, warns=False)

    @property
    def threads(self) -> "Workers":
        """As many threads, for work whose data are too large to send."""
        n_jobs = min(joblib.effective_n_jobs(self.n_jobs), joblib.cpu_count())
        return Workers(n_jobs, shares_memory=True)


# For work that already runs inside a worker.
SERIAL = Workers(1)


def _in_parallel(
    job: _Job[T, R], blocks: Sequence[T], n_jobs: int, shares_memory: bool
) -> Iterable[R]:
    backend, _ = joblib.parallel.get_active_backend(prefer="threads")
    # That backend's plain pickle cannot send a local function.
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
    """Keeps nothing, unless it was opened by `shared_by`.

    Attributes:
        targets: All the responses, by row of X and target.
        kept: For each owner, its latest results and what they were for.
    """

    targets: Floats | None = None
    kept: dict[int, deque[tuple[object, Hashable, object]]] | None = None

    def once(self, owner: object, key: Hashable, build: Callable[[], T]) -> T:
        """Return what `build` gave for this very object and key."""
        if self.kept is None:
            return build()
        # One result for a heat and one for a final. Targets that are known on
        # different rows share nothing, and must not fill the memory.
        latest = self.kept.setdefault(id(owner), deque(maxlen=2))
        for _, known, result in list(latest):
            if known == key:
                return cast(T, result)
        latest.append((owner, key, found := build()))
        return found

    def __reduce__(self) -> tuple[object, ...]:
        return SharedWork, ()


@contextmanager
def shared_by(targets: Floats) -> Iterator[SharedWork]:
    """Keep work until the block ends, if there are several targets."""
    shared = SharedWork(targets, {}) if targets.shape[1] > 1 else SharedWork()
    try:
        yield shared
    finally:
        shared.targets = shared.kept = None
