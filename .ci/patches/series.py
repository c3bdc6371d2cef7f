"""What the patches for scikit-fda hold, and where it goes."""

from typing import NamedTuple

METRICS = "skfda/misc/metrics"
SELECTION = "skfda/misc/bandwidth_selection"
TESTS = "skfda/tests"

# Our files, and their folder or name in scikit-fda. Only those that a patch
# lists or imports are taken.
PLACES = {
    "skfda_bandwidth/_validation.py": "skfda/_utils/_checks.py",
    "skfda_bandwidth/_numerics/*.py": "skfda/_utils/_numerics",
    "skfda_bandwidth/_fdata/*.py": "skfda/_utils/_fdata",
    "skfda_bandwidth/metrics/_[a-z]*.py": METRICS,
    "skfda_bandwidth/selection/_[a-z]*.py": SELECTION,
    "skfda_bandwidth/*/local_polynomial.py": f"{SELECTION}/_polynomial.py",
    "skfda_bandwidth/datasets/tecator.*": f"{TESTS}/data",
    "tests/reference/*.csv": f"{TESTS}/data",
    "tests/naive.py": f"{TESTS}/_naive.py",
    ".ci/patches/_selected_hat_matrix.py": "skfda/misc",
    ".ci/patches/tests/*.py": TESTS,
}

# What would be false or unknown in scikit-fda, and what to say there.
# A space stands for any white space.
WORDING = {
    r"~skfda_bandwidth\.SelectorSmoother": ".KernelSmoother",
    r"skfda_bandwidth\.metrics": METRICS.replace("/", "."),
    r"skfda_bandwidth\.selection": SELECTION.replace("/", "."),
    r'"skfda_bandwidth"': '"skfda"',
    r"\bL2Distance\b": "l2_distance",
    r", FPCADistance": "",
    r", and the default selector": "",
    r" To give that routine's results,[^.]*\.": "",
    r"; the manual's page of methods[^.]*\.": (
        ". These formulas\n    follow two other implementations, not that "
        "article, and the estimate of\n    the noise comes from neither."
    ),
}


class Patch(NamedTuple):
    """One commit. Paths are those in scikit-fda.

    Attributes:
        message: The subject, a blank line and the body.
        exports: The modules of new public names.
        files: Tests and their data. What they import comes with them.
        edit: A diff in ``edits/``, to scikit-fda's own files.
    """

    message: str
    exports: tuple[tuple[str, str], ...] = ()
    files: tuple[str, ...] = ()
    edit: str | None = None


def feature(folder: str, module: str, name: str, message: str) -> Patch:
    """Return the patch of one class and its tests."""
    kind = "distance" if folder == METRICS else "selector"
    return Patch(
        message,
        exports=((f"{folder}/_{module}.py", name),),
        files=(f"{TESTS}/test_{module}_{kind}.py",),
    )


SERIES = [
    Patch(
        """Require multimethod below 2.1

        A plain install resolves multimethod 2.1, with which
        skfda.misc.metrics fails to import.""",
        edit="multimethod.diff",
    ),
    feature(
        METRICS,
        "base",
        "Semimetric",
        """Add a base class for semimetrics

        Most distances between curves do some work for each curve and
        then compare the results. A subclass of Semimetric writes those
        two steps, and PairwiseMetric does the first once per curve.""",
    ),
    feature(
        METRICS,
        "derivative",
        "DerivativeDistance",
        """Add the L2 distance between derivatives

        Baseline shifts dominate the L2 distance between spectra. This
        semimetric of Ferraty and Vieu ignores them. It integrates the
        derivatives of least-squares splines exactly, or on request by
        the rule that R's npfda and fda.usc use.""",
    ),
    feature(
        METRICS,
        "hausdorff",
        "HausdorffDistance",
        """Add the Hausdorff distance

        It forgives small shifts along the domain, which the Lp
        distances do not. It compares graphs, as fda.usc does, or sets
        of values.""",
    ),
    feature(
        METRICS,
        "wasserstein",
        "WassersteinDistance",
        """Add the Wasserstein distance

        It compares which values two curves take, wherever they occur,
        or reads non-negative curves as densities.""",
    ),
    Patch(
        """Add a base class for bandwidth selectors

        A selector is fitted on distances and responses, and gives each
        new row of distances a bandwidth. So it serves any metric, and
        scores all its candidates without refitting an estimator.""",
        exports=((f"{SELECTION}/_base.py", "BandwidthSelector"),),
    ),
    feature(
        SELECTION,
        "leave_one_out",
        "LeaveOneOutSelector",
        """Select a bandwidth by leave-one-out

        This is the standard criterion, and the one against which the
        other selectors are judged.""",
    ),
    feature(
        SELECTION,
        "penalized",
        "PenalizedSelector",
        """Select a bandwidth by a penalizing function

        AIC, GCV, FPE and the penalties of Shibata and Rice correct the
        error of the full fit. Each curve is penalized by its own weight
        in that fit, where the smoothing scorers use the mean weight.""",
    ),
    feature(
        SELECTION,
        "neighbors",
        "KNeighborsSelector",
        """Select a number of neighbours by leave-one-out

        Curves are rarely spread evenly, so one bandwidth leaves some
        windows empty. Windows of k neighbours follow the density. This
        is funopare.knn.gcv of R's npfda.""",
    ),
    feature(
        SELECTION,
        "local_neighbors",
        "LocalKNeighborsSelector",
        """Select a number of neighbours for each curve

        The best k varies with the noise and the slope. A new curve
        borrows that of its nearest training curve, as in
        funopare.knn.lcv of R's npfda.""",
    ),
    feature(
        SELECTION,
        "local_cv",
        "LocalCVSelector",
        """Select a bandwidth by local cross-validation

        Averaging the leave-one-out errors around a new curve adapts its
        bandwidth without resting on a single training curve.""",
    ),
    feature(
        SELECTION,
        "chagny_roche",
        "ChagnyRocheSelector",
        """Select a bandwidth by the rule of Chagny and Roche

        It balances estimates of bias and variance at each new curve,
        and needs no cross-validation.""",
    ),
    feature(
        SELECTION,
        "bootstrap",
        "BootstrapSelector",
        """Select a bandwidth by the wild bootstrap

        The bootstrap error of Ferraty, Mas and Vieu has a closed form
        in the kernel weights, so the choice is fast and not random.""",
    ),
    Patch(
        """Let hat matrices take a selector in KernelRegression

        A hat matrix is only called in predict, and never sees the
        distances between training curves. KernelRegression.fit now fits
        a copy of its selector, and keeps it as selector_. An empty
        window then takes the nearest curves, instead of predicting 0.
        A number or None gives the same results as before.

        The tests compare with R's npfda on the Tecator data, which are
        included with their permission note, so nothing is downloaded.""",
        exports=((f"{SELECTION}/_weighting.py", "EmptyNeighborhoodWarning"),),
        files=(
            "skfda/misc/_selected_hat_matrix.py",
            f"{TESTS}/test_selected_regression.py",
            f"{TESTS}/data/npfda_tecator.csv",
            f"{TESTS}/data/tecator.csv",
            f"{TESTS}/data/tecator.txt",
        ),
        edit="regression.diff",
    ),
    Patch(
        """Let hat matrices take a selector in KernelSmoother

        SmoothingParameterSearch needs a list of candidates and gives
        the whole domain one bandwidth. A selector makes its own list,
        and a local one gives each output point its bandwidth.""",
        files=(
            f"{TESTS}/test_selected_smoothing.py",
            f"{TESTS}/data/r_polynomials.csv",
        ),
        edit="smoother.diff",
    ),
]
