import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, confusion_matrix
from sklearn.model_selection import StratifiedKFold, cross_val_predict
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from statsmodels.stats.proportion import proportion_confint

from ssmbc.datasets import load_wine
from ssmbc.exceptions import InputError, OptionError
from ssmbc.neurons import classify


def run(data, formula="type ~ .", **options):
    return classify(formula, data, **{"cv": 4, "random_state": 0, "n_jobs": 1} | options)


def noise(seed, n_rows=60, n_features=200):
    table = pd.DataFrame(np.random.default_rng(seed).normal(size=(n_rows, n_features)))
    return table.assign(type=np.resize(["a", "b"], n_rows))


@pytest.mark.parametrize(
    ("name", "peer"),
    [("naive_bayes", GaussianNB()), ("knn", KNeighborsClassifier()), ("logistic", LogisticRegression())],
)
def test_figures_match_a_scikit_learn_pipeline(name, peer):
    data = noise(0, 90, 8).assign(type=np.repeat(["a", "b", "c"], [45, 30, 15]))
    X, y, folds = data.drop(columns="type"), data["type"], StratifiedKFold(5)
    expected = cross_val_predict(make_pipeline(StandardScaler(), SelectKBest(k=3), peer), X, y, cv=folds)

    result = run(data, classifier=name, selection=SelectKBest(k=3), cv=folds)

    assert result.held_out["predicted"].tolist() == expected.tolist()
    assert result.accuracy == np.mean(expected == y)
    assert result.balanced_accuracy == pytest.approx(balanced_accuracy_score(y, expected))
    assert result.accuracy_interval == pytest.approx(proportion_confint(sum(expected == y), 90, method="wilson"))
    assert result.confusion.to_numpy().tolist() == confusion_matrix(y, expected).tolist()
    assert result.misclassified.index.equals(data.index[expected != y])


def test_gaps_are_filled_from_the_training_cells_alone():
    data = noise(1, 60, 4)
    data.iloc[::3, 0] = np.nan
    peer = make_pipeline(SimpleImputer(strategy=lambda seen: np.sort(seen)[(len(seen) - 1) // 2]), GaussianNB())
    expected = cross_val_predict(peer, data.iloc[:, :4], data["type"], cv=StratifiedKFold(3))
    assert run(data, cv=StratifiedKFold(3)).held_out["predicted"].tolist() == expected.tolist()


@pytest.mark.parametrize("classifier", ["naive_bayes", "tree", "knn", "mlp", "logistic", SVC()])
def test_every_classifier_predicts_the_unlabeled_cells(classifier, cells):
    result = run(cells.assign(type=cells["type"].iloc[:90]), classifier=classifier)
    assert len(result.held_out) == 90
    assert result.accuracy > 0.85
    assert (result.classification == cells["type"]).iloc[90:].mean() > 0.85


@pytest.mark.parametrize("selection", ["filter", "wrapper"])
def test_selections_are_counted_by_feature_and_by_part(selection, cells):
    result = run(cells, selection=selection)
    assert result.features == ["axon_length", "dend_tips"]
    assert result.selected[result.selected > 0].to_dict() == {"axon_length": 1, "dend_tips": 1}
    assert result.by_part["final"].to_dict() == {"axon": 1, "dendrite": 1, "soma": 0}


def test_a_wrapper_on_pure_noise_stays_near_chance():
    assert np.mean([run(noise(seed), selection="wrapper", cv=10).accuracy for seed in range(6)]) <= 0.6


def test_one_part_sees_only_its_own_features(cells):
    result = run(cells, "type ~ . + abs(axon_angle)", part="axon")
    assert result.features == ["axon_length", "axon_angle", "abs(axon_angle)"]
    assert result.confusion.loc["MT", "MT"] == 40
    assert result.accuracy < 0.8
    assert result.predict(cells.filter(like="axon")).equals(result.predict(cells))


def test_groups_keep_an_animal_from_vouching_for_itself():
    animals = np.repeat(np.arange(30), 20)  # too many cells of each to pass for replicates
    data = noise(0, 30, 10).iloc[animals].reset_index(drop=True).assign(animal=animals)
    data[list(range(10))] += np.random.default_rng(1).normal(0, 0.01, (600, 10))
    nearest = KNeighborsClassifier(1)
    by_cell, by_animal = (
        run(data, "type ~ . - animal", classifier=nearest),
        run(data, classifier=nearest, groups="animal"),
    )
    assert by_cell.accuracy > 0.95
    assert by_animal.accuracy < 0.7
    assert "animal" not in by_animal.features
    assert (by_animal.held_out.groupby(animals)["fold"].nunique() == 1).all()
    assert np.ptp(by_animal.accuracy_interval) > 0.3


@pytest.mark.parametrize("jitter", [0, 0.05])
@pytest.mark.parametrize(
    "options", [{}, {"cv": StratifiedKFold(5, shuffle=True, random_state=0)}, {"groups": np.arange(200) // 2}]
)
def test_copies_of_a_row_share_a_fold(options, jitter):
    data = pd.concat([noise(0, 40, 10)] * 5)
    data[list(range(10))] += np.random.default_rng(1).normal(0, jitter, (200, 10))
    result = run(data, classifier="knn", **options)
    assert (result.held_out.groupby(level=0)["fold"].nunique() == 1).all()
    assert result.accuracy < 0.7
    assert "exactly or nearly" in result.summary().notes[1]


def test_cells_that_are_copies_in_one_part_share_a_fold():
    axons = pd.concat([noise(0, 40, 6)] * 3).add_prefix("axon_").rename(columns={"axon_type": "type"})
    data = axons.assign(**{f"dend_{j}": column for j, column in enumerate(noise(1, 120, 20).to_numpy()[:, :20].T)})
    assert (run(data, part="axon").held_out.groupby(level=0)["fold"].nunique() == 1).all()


@pytest.mark.parametrize("names", [[1, 2, 3], ["z", "a", "m"], [3.0, 1.0, 2.0]])
@pytest.mark.parametrize("selection", [None, "wrapper"])
def test_a_classifiers_options_name_the_users_labels(names, selection):
    data = noise(0, 90, 2).assign(type=pd.Categorical(np.resize(names, 90), names))
    favored = make_pipeline(LogisticRegression(class_weight={names[0]: 100}))
    result = run(data, classifier=favored, selection=selection)
    assert (result.held_out["predicted"] == names[0]).all()
    assert (result.predict_proba(data).idxmax(axis=1) == names[0]).all()


def test_a_weight_may_name_a_class_that_a_fold_lacks():
    data = noise(0, 41, 2).assign(type=["a", "b"] * 20 + ["lone"])
    result = run(data, classifier=LogisticRegression(class_weight={"lone": 2, "b": 100}))
    assert (result.held_out["predicted"] == "b").all()


@pytest.mark.parametrize("name", [-1, "unknown"])
def test_a_class_that_looks_like_no_label_reaches_the_selector(name, cells):
    data = cells.assign(type=cells["type"].map({"B": 1, "HT": 2, "MT": name}))
    assert run(data, selection="filter", unlabeled=[]).features == ["axon_length", "dend_tips"]


def test_a_recoded_label_is_refused(cells):
    with pytest.raises(InputError, match="- code"):
        run(cells.assign(code=cells["type"].map({"B": 3, "HT": 1, "MT": 2})))


def test_a_code_for_not_measured_is_a_gap(cells):
    gaps = cells.assign(axon_length=cells["axon_length"].mask(np.arange(120) % 10 == 0))
    coded = gaps.fillna(-999)
    pd.testing.assert_frame_equal(run(coded, missing=[-999]).predict_proba(coded), run(gaps).predict_proba(gaps))


def test_a_polars_table_gives_the_same_result(cells):
    table = pytest.importorskip("polars").from_pandas(cells)
    assert run(table).predict(table).tolist() == run(cells).predict(cells).tolist()


@pytest.mark.parametrize("backend", ["threading", "multiprocessing"])
def test_joblibs_other_backends_give_the_same_result(backend):
    def held_out(n_jobs):
        return run(noise(0, 40, 8), selection="wrapper", n_jobs=n_jobs).held_out

    with joblib.parallel_config(backend=backend):
        shared = held_out(2)
    pd.testing.assert_frame_equal(shared, held_out(1))


def test_a_feature_whose_gaps_give_the_type_away_is_left_out():
    data = noise(0, 80, 4)
    data["apical"] = data[0].where(data["type"] == "a") ** 2
    result = run(data, classifier="tree")
    assert result.accuracy < 0.7
    assert "give the type away: apical" in str(result.summary())


def test_a_count_that_is_constant_in_one_type_does_not_outvote_the_rest(cells):
    stems = np.ones(120)
    stems[[0, 2]] = 2
    assert run(cells.assign(stems=stems), cv=10).accuracy == 1


@pytest.mark.parametrize("selection", [None, "filter", "wrapper"])
def test_types_smaller_than_the_fold_count(selection, cells):
    few = cells.iloc[:30].copy()
    few.loc[few["type"] == "HT", "type"] = ["HT"] * 3 + [None] * 6 + ["lone"]
    result = run(few, selection=selection, cv=10)
    assert result.confusion.sum(axis=1).to_dict() == {"B": 10, "HT": 3, "MT": 10, "lone": 1}
    assert result.held_out["predicted"].loc["c28"] != "lone"


def test_categories_are_features_and_an_unseen_one_counts_as_missing(cells):
    data = cells[["soma_area", "type"]].assign(layer=cells["type"].map({"B": "4", "HT": "2/3", "MT": "5a"}) + "L")
    result = run(data, "type ~ soma_area + layer", classifier="logistic")
    assert result.accuracy == 1
    assert result.predict(data.assign(layer="6L")).equals(result.predict(data.assign(layer=None)))


def test_units_change_nothing():
    wine = load_wine().rename(columns={"cultivar": "type"})
    rescaled = wine.assign(alcohol=wine["alcohol"] * 1e-9, proline=wine["proline"] + 1e9, hue=wine["hue"] * 1e9)
    pd.testing.assert_frame_equal(run(rescaled, selection="wrapper").held_out, run(wine, selection="wrapper").held_out)


def test_a_pickled_result_predicts_by_column_name(cells):
    result = pickle.loads(pickle.dumps(run(cells)))
    shuffled = cells.iloc[::-1, ::-1].drop(columns="type")
    assert result.predict(shuffled).tolist() == cells["type"].iloc[::-1].tolist()
    assert result.predict_proba(cells).idxmax(axis=1).tolist() == cells["type"].tolist()
    assert result.predict(cells.iloc[:0]).empty


def test_the_summary_names_the_misclassified_cells_and_escapes_labels(cells):
    cells.loc["c0", "type"] = "MT"
    summary = run(cells.replace({"MT": "<b>MT</b>"}), selection="filter").summary()
    assert summary.tables[1].frame["cell"].tolist() == ["c0"]
    assert "&lt;b&gt;MT" in summary.as_html()
    assert "<b>MT" not in summary.as_html()


def test_a_dask_cluster_gives_the_same_result(on_dask):
    def held_out(n_jobs):
        return run(noise(0, 40, 8), selection="wrapper", search="genetic", n_jobs=n_jobs).held_out

    pd.testing.assert_frame_equal(on_dask(lambda: held_out(None)), held_out(1))


@pytest.mark.parametrize(
    "option",
    [
        {"classifier": "bayes"},
        {"selection": "cfs"},
        {"search": "best"},
        {"cv": 1},
        {"part": "axons"},
        {"groups": "rat"},
        {"groups": [1, 2]},
    ],
)
def test_a_wrong_option_is_named(option, cells):
    with pytest.raises(OptionError, match=next(iter(option))):
        run(cells, **option)


def test_one_labeled_type_is_refused(cells):
    with pytest.raises(InputError, match="at least two classes"):
        run(cells.assign(type="B"))


def test_pyramidal_cells_against_interneurons(data_dir):
    cells = pd.read_csv(data_dir / "neurons" / "pyramidal_interneuron.csv")
    assert run(cells, "class ~ . - id", cv=10).accuracy >= 0.90
    assert run(cells, "class ~ . - id", cv=10, selection="wrapper").accuracy >= 0.93
