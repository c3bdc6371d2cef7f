"""Find again what decompositions chose, and version 1 did not store."""

from typing import NamedTuple, cast

import numpy as np
import pandas as pd
from scipy.linalg import orthogonal_procrustes
from skfda import FDataBasis

from ..._dependence.training import TrainingSet
from ..._fdata.bases import band_samples, gram_root
from ..._models.metric_model import MetricModel, Term
from ..._numerics.arrays import TIE, Floats
from ..._smoothers.base import FittedSmoother, SmoothingProblem
from ..._smoothers.embedding import problem_under
from ..._smoothers.local_linear import GlobalLinear, LinearChoice, LocalLinear
from ..._typing import Data, MetricLike
from ...metrics import JointDistance
from ...metrics._projection import ProjectionDistance
from ...metrics.mixed._sum import CovariateSum
from ...selection._held_out import HeldOutRule
from ...selection._kernels import Kernel


class LocalLinearWithoutAxes(NamedTuple):
    """A local linear fit as it was stored; the first files have no reach."""

    choice: LinearChoice
    kernel: Kernel
    y: Floats
    rule: HeldOutRule
    reach: float = 1.0


def recovered_model(
    metric: MetricLike,
    training: TrainingSet,
    terms: list[Term],
    *,
    completes_ties: bool = False,
) -> MetricModel:
    """Return a model under a metric, with its axes and slopes found again.

    A local linear fit may have kept only some of several axes of equal
    variance. Another processor picks others, and may lose what matters. If it
    `completes_ties` it keeps them all.
    """
    _project_anew(metric, training.data, training)
    problem = problem_under(metric, training)
    has_basis = _has_basis(training.given)
    if completes_ties:
        terms = [_with_tied_axes(term, problem) for term in terms]
    found = [
        term._replace(fitted=_recovered(term.fitted, problem, has_basis))
        for term in terms
    ]
    return MetricModel(metric, training, found)


def _with_tied_axes(term: Term, problem: SmoothingProblem) -> Term:
    fit: object = term.fitted
    if not isinstance(fit, LocalLinearWithoutAxes):
        return term
    every = fit.choice._replace(n_components=problem.points.shape[1])
    variances = every.scores(problem).fitted.var(axis=0)
    last = variances[: fit.choice.n_components][-1]
    size = np.count_nonzero(variances >= last * (1 - TIE**0.5))
    widened = fit._replace(choice=fit.choice._replace(n_components=int(size)))
    return term._replace(fitted=cast(FittedSmoother, widened))


def _recovered(
    fit: FittedSmoother | LocalLinearWithoutAxes,
    problem: SmoothingProblem,
    has_basis: bool,
) -> FittedSmoother:
    if isinstance(fit, LocalLinearWithoutAxes):
        axes = fit.choice.scores(problem).projection
        return LocalLinear(*fit, axes).indexed(problem)
    if isinstance(fit, GlobalLinear) and has_basis:
        # The slopes were those of a Gram factor whose signs were not stored.
        scores = fit.choice.scores(problem)
        return GlobalLinear.of(
            fit.choice, scores, scores.ridge(problem), problem
        )
    return fit.indexed(problem)


def _project_anew(metric: object, data: Data, training: TrainingSet) -> None:
    """Fit again any FPCA or FPLS in a metric that was given curves in a basis.

    Its directions were those of a Gram factor whose signs were not stored.
    """
    if isinstance(metric, ProjectionDistance) and isinstance(data, FDataBasis):
        metric.fit(data, training.response.matrix, held_out=training.rule)
    elif isinstance(metric, JointDistance):
        for part in metric.metrics_:
            _project_anew(part, data, training)
    elif isinstance(metric, CovariateSum) and _has_basis(data):
        for each, values in zip(
            metric._covariates, metric._operands(data), strict=True
        ):
            _project_anew(each.metric, values, training)


def with_rotated_directions(metric: ProjectionDistance) -> ProjectionDistance:
    """Turn directions in a basis from the triangular Gram factor to today's.

    That guesses this processor's signs. It is all that can be done for a
    frozen metric, whose training curves are unknown.
    """
    like = getattr(getattr(metric, "_form", None), "like", None)
    if isinstance(like, FDataBasis) and like.dim_domain == 1:
        samples = band_samples(
            like.basis, np.array(like.domain_range), 0, None
        )
        triangular = np.linalg.qr(samples.T).R.T
        rotation, _ = orthogonal_procrustes(triangular, gram_root(samples))
        metric._mean = metric._mean @ rotation
        metric.directions_ = rotation.T @ metric.directions_
    return metric


def _has_basis(data: Data) -> bool:
    if isinstance(data, pd.DataFrame):
        return any(isinstance(c.array, FDataBasis) for _, c in data.items())
    return isinstance(data, FDataBasis)
