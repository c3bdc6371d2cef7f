"""A quick part of the battery, in which every two features meet."""

import pytest

from tests.battery import Setting, figures, summary

SETTINGS = [
    Setting(),
    Setting(gaps=True, replicates=True, targets=True, wrong_values=True),
    Setting(gaps=True, targets=True, adapted=True),
    Setting(replicates=True, wrong_values=True, adapted=True),
]


@pytest.mark.parametrize("setting", SETTINGS, ids=str)
def test_fresh_data_bear_out_the_reported_figures(setting):
    found = summary([figures(setting, seed) for seed in range(3)])
    # Twelve standards tell an error only roughly.
    slack = 1.5 if setting.adapted else 1.2
    assert 1 / slack < found["reported / fresh error"] < slack
    for name in "coverage", "coverage by sample", "coverage if ok":
        assert 0.84 < found[name] < 0.98
    assert found["atypical"] < 0.12
    assert found["drift alarms"] < 0.25
