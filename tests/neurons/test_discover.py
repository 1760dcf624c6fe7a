import pickle

import numpy as np
import pandas as pd
import pytest

import ssmbc
from ssmbc.exceptions import InputError
from ssmbc.neurons import discover


def run(data, **options):
    return discover("type ~ .", data, **{"random_state": 0, "n_jobs": 1, "model": "diagonal"} | options)


def test_each_type_is_recovered_from_the_parts_that_show_it(cells):
    result = run(cells)
    recovered = result.table.pivot(index="hidden", columns="part", values="recovered")
    assert recovered["all"].to_dict() == {"B": 40, "HT": 40, "MT": 40}
    assert recovered.loc["MT", "axon"] == recovered.loc["HT", "dendrite"] == 40
    assert recovered.loc["HT", "axon"] == 0
    assert result.table.set_index(["hidden", "part"]).loc[("HT", "axon"), "absorbed_by"] == "B"
    assert result.by_part.loc[("MT", "axon", "new_1")].to_dict() == {"axon": 1, "dendrite": 0, "soma": 0}
    assert result.relevance.loc[("MT", "axon", "new_1")].isna().tolist() == [False, False, True, True, True]
    assignments = result.assignments("MT")
    assert assignments.index.equals(cells.index[cells["type"] == "MT"])
    assert (assignments["axon"] == "new_1").all()


def test_the_default_model_recovers_each_type_and_returns_the_controls(cells):
    table = discover("type ~ .", cells, part="all", random_state=0, n_jobs=1).table
    assert table[["recovered", "n_subgroups", "n_controls", "astray"]].to_numpy().tolist() == [[40, 1, 24, 0]] * 3


def test_two_subgroups_within_a_type(cells):
    is_large = (cells["type"] == "MT") & (np.arange(120) < 45)
    result = run(cells.assign(soma_area=cells["soma_area"] + 15 * is_large), hidden="MT", part="all")
    assert result.subgroups["recovered"].tolist() == [25, 15]
    assert result.assignments("MT").query("all == 'new_2'").index.equals(cells.index[is_large])
    assert "soma_area" in result.summary().tables[-1].frame["feature"].tolist()


def test_counts_agree_with_the_fits_own_classification(cells):
    result = run(cells.set_axis([0] * 120), hidden=["MT", "B"], part=["dendrite", "axon"])
    truth = cells["type"].to_numpy()
    for row in result.table.itertuples():
        fit = result.fits[row.hidden, row.part]
        found, is_blind = fit.classification.to_numpy(dtype=object), fit.model_data.labels.codes < 0
        is_new, is_control = np.isin(found, fit.new_classes), is_blind & (truth != row.hidden)
        assert row.hidden not in fit.classes
        assert (row.recovered, row.absorbed) == (sum(is_new[truth == row.hidden]), sum(~is_new[truth == row.hidden]))
        assert (row.n_controls, row.astray) == (24, sum((found != truth)[is_control]))
        assert row.false_new == sum(is_new[is_control])
    assert result.table["astray"].max() > 0
    assert len(result.cells) == 4 * 64


def test_the_thesis_protocol_is_a_fit_with_one_type_unlabeled(cells):
    result = run(cells, hidden="HT", fraction=1, part="all", model="thesis")
    fit = ssmbc.fit(
        "type ~ .", cells.assign(type=cells["type"].mask(cells["type"] == "HT")), model="thesis", random_state=0
    )
    pd.testing.assert_series_equal(result.fits["HT", "all"].classification, fit.classification)
    assert "no controls" in str(result.summary())


def test_cells_without_a_label_join_the_subgroups(cells):
    result = run(cells.assign(type=cells["type"].iloc[30:]), hidden="MT", part="all")
    assert result.subgroups.to_numpy().tolist() == [[40, 30, 0, 10]]


def test_a_study_that_finds_nothing_still_reports(cells):
    result = pickle.loads(pickle.dumps(run(cells.replace({"B": "<b>"}), part="soma", max_new_classes=0)))
    assert result.table["absorbed"].tolist() == [40] * 3
    assert result.subgroups.empty
    assert result.by_part.empty
    assert "&lt;b&gt;" in result.summary().as_html()


@pytest.mark.parametrize(
    ("option", "culprit"),
    [
        ({"hidden": "X"}, "hidden"),
        ({"hidden": []}, "hidden"),
        ({"part": "spine"}, "spine"),
        ({"fraction": 70}, "fraction"),
        ({"modle": "thesis"}, "Did you mean 'model'"),
    ],
)
def test_a_wrong_option_is_named(option, culprit, cells):
    with pytest.raises(InputError, match=culprit):
        run(cells, **option)


def test_the_cells_of_a_group_are_controls_together(cells):
    result = run(cells.assign(mouse=np.arange(120) // 12), hidden="MT", part="all", groups="mouse")
    controls = result.cells.index[result.cells["label"] != "MT"]
    assert pd.Series(cells.index.get_indexer(controls) // 12).value_counts().tolist() == [8, 8, 8]
