"""The patches for scikit-fda: their content, places and changed wording."""

from typing import NamedTuple

METRICS = "skfda/misc/metrics"
SELECTION = "skfda/misc/bandwidth_selection"
NUMERICS = "skfda/_utils/_numerics"
TESTS = "skfda/tests"

# Our files, and their folder or name in scikit-fda. A patch takes of them
# only the definitions that it reaches.
PLACES = {
    "skfda_bandwidth/_validation.py": "skfda/_utils/_checks.py",
    "skfda_bandwidth/_numerics/__init__.py": NUMERICS,
    "skfda_bandwidth/_numerics/arrays.py": NUMERICS,
    "skfda_bandwidth/_numerics/compiled.py": NUMERICS,
    "skfda_bandwidth/_numerics/euclidean.py": NUMERICS,
    "skfda_bandwidth/_numerics/grids.py": NUMERICS,
    "skfda_bandwidth/_fdata/__init__.py": "skfda/_utils/_fdata",
    "skfda_bandwidth/_fdata/bases.py": "skfda/_utils/_fdata",
    "skfda_bandwidth/_fdata/curves.py": "skfda/_utils/_fdata",
    "skfda_bandwidth/_fdata/splines.py": "skfda/_utils/_fdata",
    "skfda_bandwidth/metrics/_base.py": f"{METRICS}/_semimetric.py",
    "skfda_bandwidth/metrics/_derivative.py": METRICS,
    "skfda_bandwidth/metrics/_hausdorff.py": METRICS,
    "skfda_bandwidth/metrics/_wasserstein.py": METRICS,
    **{
        f"skfda_bandwidth/selection/_{name}.py": SELECTION
        for name in """base bootstrap chagny_roche distances fit global
        held_out kernels leave_one_out local local_cv local_neighbors
        neighbors pairs penalized weighting windows""".split()  # noqa: SIM905
    },
    "skfda_bandwidth/_smoothers/detail.py": f"{SELECTION}/_detail.py",
    "tests/naive.py": f"{TESTS}/_naive.py",
    ".ci/patches/tests/*.py": TESTS,
}

# The files of ``plain/``. scikit-fda holds whole matrices, and leaves out one
# sample at a time, so these few replace our work in blocks and with groups.
PLAIN = {
    "compiled.py": f"{NUMERICS}/compiled.py",
    "_semimetric.py": f"{METRICS}/_semimetric.py",
    "_distances.py": f"{SELECTION}/_distances.py",
    "_held_out.py": f"{SELECTION}/_held_out.py",
    "_pairs.py": f"{SELECTION}/_pairs.py",
    "_selected_windows.py": f"{SELECTION}/_selected_windows.py",
}

# What a patch's message says when it is the first to import a package.
NEW_DEPENDENCIES = {
    "numba": "This declares numba, which dcor already installs. No lowest\n"
    "version is raised."
}

# Our options that the papers do not have. The patches leave them out.
OPTIONS = "binned|calibrate|loss|max_samples|random_state"

# Regular expressions for what would be false, unknown or unused in scikit-fda,
# and their replacements. They apply in this order, and each must match in some
# file. A space that no + or { follows stands for any white space.
WORDING = {
    # Names.
    r"~skfda_bandwidth\.SelectorSmoother": ".KernelSmoother",
    r"skfda_bandwidth\.selection": SELECTION.replace("/", "."),
    r"\bL2Distance\b": "l2_distance",
    r", FPCADistance": "",
    r", and the default selector": "",
    r" To give that routine's results,[^.]*\.": "",
    r"; the manual's page of methods[^.]*\.": (
        ". These formulas\n    follow two other implementations, not that "
        "article, and the estimate of\n    the noise comes from neither."
    ),
    r", and serves local linear fits": "",
    r"self\.reader\.one\(": "self._checked(",
    # The hooks of our own estimators.
    r"(?s)\n +def __init_subclass__.*?\n\n": "\n",
    r"(?s) fits_on: What.*?dense\.": "",
    r"\n +fits_on: Literal.*": "",
    # The OPTIONS: their documentation, arguments and attributes; their uses.
    rf"\n {{8}}({OPTIONS}): [A-Z`].*(\n {{12}}.*)*": "",
    rf"\n +(({OPTIONS}): .*|self\.({OPTIONS}) = .*)": "",
    r"(?s)if not check_flag\(self\.calibrate.*?: (criterion = .*?\n).*?"
    r"absolute'\.\" \)\n": r"\1",
    r"\n +problem = self\._subsample\(problem\)": "",
    r"(?s)\n +if self\.loss not in.*?\.\" \)": "",
    r"np\.sqrt\(squares\) if .* else | errors\*\*2 if .* else ": "",
    r", (self\.loss|\"squared\")\)": ")",
    r', loss: Loss = "squared"': "",
    r"; the absolute loss takes the root of each term": "",
    r"\n +check_flag\(self\.binned.*": "",
    r"_equal_steps\(exact\) if self\.binned else ": "",
    # Holes in a grid.
    r'(?s)"""Grids: when.*?"""': '"""Grids, and integrals over them."""',
    r"(?s)\n\n +Without `intervals`, the bands.*?out\.\n +": "",
    r"(?s)found = (grid_bands\(curves, intervals\)).*?- fewest_points\)\n"
    r"(.*?order, )knots": r"for grid, values in \1:\n\2n_knots",
    r"(?s)# Split the band at its holes.*?stretches\(points\) \]": (
        "found.append((points, values))"
    ),
    r"\n +grid = without_holes\(grid\).*": "",
    # Replicates.
    r" \* (distances\.)?rule\.scans_per_sample": "",
    r"\n +fewest = round\(fewest\)": "",
    r"\n +scans = .*": "",
    r", and without any other that the held-out rule[^.]*\.": ".",
    r" [*/] scans\b": "",
    r"rule\.n_given\b": "len(rule)",
    # Blocks, with their limits of memory and their progress bars.
    r"\n +problem = .*in_memory.*": "",
    r"(?s)\n +# Check the memory now.*?n_candidates\"\)": "",
    r"\n +n = len\(problem\.distances\)": "",
    r"(?s)\n +check_memory\( len\(distances\).*?time\", \)": "",
    r"(, (\"(Bandwidths|Weights|Nearest neighbours|Pilot fit|Leave-one-out "
    r"errors)\"|label(: str)?))(?=\s*[,)])": "",
    r"copy_columns, rule,": "rule,",
    # Shortcuts that cost more lines than they save time there.
    r"(?s)\n +if \(one_pass.*?return sums": "",
    r"(?s)grid = curves.grid_points\[0\] values = curves.data_matrix.*?"
    r"(return self._through_splines.*?\n).*?(\n +def )": r"\1\2",
    r"(?s)# With steps of equal mass, p = 2.*?(distances = )": r"\1",
    r'(?s)"""Euclidean distances at the cost.*?"""': (
        '"""A matrix product that gives equal rows equal results."""'
    ),
    # Kernels that scikit-fda lacks.
    r"(?s)\n +if decay\.degree:.*?\*\* decay\.degree": "",
    r"\(1 \+ u\)\^degree (exp.*\n\n +power: int)\n.*": r"\1",
    r", 6\.9 for the exponential kernel": "",
    r" With less, the exponential # kernel.*": "",
}


class Patch(NamedTuple):
    """One commit. Paths are those in scikit-fda.

    Attributes:
        message: The subject, a blank line and the body.
        tests: Its tests. What they import comes with them.
        exports: The modules of new public names.
        edit: A diff in ``edits/``, to scikit-fda's own files.
    """

    message: str
    tests: str
    exports: tuple[tuple[str, str], ...] = ()
    edit: str | None = None


def distance(module: str, name: str, message: str) -> Patch:
    """Return the patch of one distance."""
    tests = f"{TESTS}/test_{module}_distance.py"
    return Patch(message, tests, ((f"{METRICS}/_{module}.py", name),))


def selector(module: str, name: str, message: str) -> Patch:
    """Return the patch of one selector."""
    tests = f"{TESTS}/test_{module}_selector.py"
    return Patch(message, tests, ((f"{SELECTION}/_{module}.py", name),))


SERIES = [
    Patch(
        """Make the metrics work with today's multimethod and NumPy

        A plain install resolves multimethod 2.1, with which
        skfda.misc.metrics fails to import. With NumPy 2.5, NDArray is a
        type alias that multimethod cannot dispatch on, so importing
        angular_distance broke every later pairwise distance.""",
        f"{TESTS}/test_metric_dispatch.py",
        edit="dependencies.diff",
    ),
    distance(
        "hausdorff",
        "HausdorffDistance",
        """Add the Hausdorff distance

        It forgives small shifts along the domain, which the Lp
        distances do not. It compares graphs, as fda.usc does, or sets
        of values. Its private base class lets PairwiseMetric do the
        work of each curve once.""",
    ),
    distance(
        "derivative",
        "DerivativeDistance",
        """Add the L2 distance between derivatives

        Baseline shifts dominate the L2 distance between spectra. This
        semimetric of Ferraty and Vieu ignores them. It integrates the
        derivatives of least-squares splines exactly, or on request by
        the rule that R's npfda and fda.usc use.""",
    ),
    distance(
        "wasserstein",
        "WassersteinDistance",
        """Add the Wasserstein distance

        It compares which values two curves take, wherever they occur,
        or reads non-negative curves as densities.""",
    ),
    Patch(
        """Let KernelRegression select its bandwidth by leave-one-out

        A grid search needs a list of candidates, and refits for each.
        A selector, passed as the bandwidth of NadarayaWatsonHatMatrix,
        makes its own list and scores it on one matrix of distances. An
        empty window then takes the nearest curves, instead of
        predicting 0. A number or None gives the same results as before.""",
        f"{TESTS}/test_selected_regression.py",
        (
            (f"{SELECTION}/_base.py", "BandwidthSelector"),
            (f"{SELECTION}/_leave_one_out.py", "LeaveOneOutSelector"),
            (f"{SELECTION}/_weighting.py", "EmptyNeighborhoodWarning"),
        ),
        "regression.diff",
    ),
    selector(
        "neighbors",
        "KNeighborsSelector",
        """Select a number of neighbours by leave-one-out

        Curves are rarely spread evenly, so one bandwidth leaves some
        windows empty. Windows of k neighbours follow the density. This
        is funopare.knn.gcv of R's npfda. KNeighborsHatMatrix takes it
        as n_neighbors.""",
    )._replace(edit="neighbors.diff"),
    Patch(
        """Let the neighbours classifiers take a selector

        Passed as n_neighbors or as radius, it minimises the Brier score
        of the held-out votes.""",
        f"{TESTS}/test_selected_classification.py",
        edit="classifiers.diff",
    ),
    selector(
        "penalized",
        "PenalizedSelector",
        """Select a bandwidth by a penalizing function

        AIC, GCV, FPE and the penalties of Shibata and Rice correct the
        error of the full fit. Each curve is penalized by its own weight
        in that fit, where the smoothing scorers use the mean weight.""",
    ),
    selector(
        "local_neighbors",
        "LocalKNeighborsSelector",
        """Select a number of neighbours for each curve

        The best k varies with the noise and the slope. A new curve
        borrows that of its nearest training curve, as in
        funopare.knn.lcv of R's npfda.""",
    ),
    selector(
        "local_cv",
        "LocalCVSelector",
        """Select a bandwidth by local cross-validation

        Averaging the leave-one-out errors around a new curve adapts its
        bandwidth without resting on a single training curve.""",
    ),
    selector(
        "chagny_roche",
        "ChagnyRocheSelector",
        """Select a bandwidth by the rule of Chagny and Roche

        It balances estimates of bias and variance at each new curve,
        and needs no cross-validation.""",
    ),
    selector(
        "bootstrap",
        "BootstrapSelector",
        """Select a bandwidth by the wild bootstrap

        The bootstrap error of Ferraty, Mas and Vieu has a closed form
        in the kernel weights, so the choice is fast and not random.""",
    ),
    Patch(
        """Let KernelSmoother take a selector

        SmoothingParameterSearch needs a list of candidates and gives
        the whole domain one bandwidth. A selector makes its own list,
        and a local one gives each output point its bandwidth.""",
        f"{TESTS}/test_selected_smoothing.py",
        edit="smoother.diff",
    ),
]
