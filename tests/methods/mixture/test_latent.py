"""Latent class and profile analysis, against published values, closed forms and the textbook's likelihood."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import twins
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logsumexp, softmax
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

import ssmbc
from ssmbc._api.command.main import main
from ssmbc.exceptions import FeatureError, OptionError

# Stouffer and Toby (1951): how many of 216 people gave each pattern of answers to four questions, from 1111 to 2222.
STOUFFER_TOBY = [20, 2, 9, 2, 6, 1, 4, 1, 38, 7, 24, 6, 25, 6, 23, 42]


def fit(table, formula="~ .", **options):
    return ssmbc.fit(formula, table, **{"model": "latent", "random_state": 0, "n_starts": 12} | options)


def notes(res):
    return " ".join(res.summary().notes)


@pytest.fixture
def values():
    patterns = pd.DataFrame(product([1, 2], repeat=4), columns=list("ABCD"))
    return patterns.loc[patterns.index.repeat(STOUFFER_TOBY)].reset_index(drop=True)


def draw(n=400, seed=0, gaps=0.1):
    """Three classes on two numbers, three flags, a scale and a category; and each row's class."""
    rng = np.random.default_rng(seed)
    k = rng.choice(3, n, p=[0.5, 0.3, 0.2])
    columns = {"height": rng.normal(170 + 15 * k, 5 + k), "score": rng.normal(3.0 * (k == 1))}
    columns |= {f"flag{j}": 1.0 * (rng.random(n) < np.where(k == j, 0.8, 0.3)) for j in range(3)}
    columns["scale"] = 1.0 + rng.binomial(3, 0.35 + 0.15 * k)
    columns["color"] = np.array(["blue", "green", "red"])[np.where(rng.random(n) < 0.5, k, rng.integers(3, size=n))]
    table = pd.DataFrame(columns)
    return table.mask(rng.random(table.shape) < gaps), k


def textbook(table, posterior, weight=None):
    """The estimates that these posteriors give for a table from ``draw``, and each row's joint log densities."""
    x = table[["height", "score"]].to_numpy()
    answers = np.column_stack([pd.Categorical(table[name]).codes for name in table.columns[2:7]])
    parameters = twins.latent_step(x, answers, np.asarray(posterior) * (1 if weight is None else weight[:, None]))
    with np.errstate(divide="ignore"):
        return parameters, twins.latent_joint(x, answers, *parameters)


def test_the_published_fit_of_stouffer_and_toby(values):
    res = fit(values, n_classes=[1, 2, 3])

    assert_allclose(res.enumeration["loglik"], [-543.6498, -504.4677, -503.3011], atol=1e-3)
    assert res.enumeration["df"].tolist() == [4, 9, 14]
    assert res.bic == pytest.approx(1057.313, abs=1e-3)
    assert_allclose(res.posterior.mean(), [0.7208, 0.2792], atol=5e-4)


def test_enough_classes_reach_the_saturated_likelihood_and_are_not_identified(values):
    counts = np.array(STOUFFER_TOBY)

    res = fit(values, n_classes=6)

    assert res.loglik == pytest.approx(counts @ np.log(counts / 216), abs=0.01)
    assert "not identified: it has 29 parameters, and the patterns of answers allow 15" in notes(res)
    assert "not identified" not in notes(fit(values, n_classes=2))


def test_numbers_reach_the_maximum_that_scikit_learn_finds():
    iris = ssmbc.datasets.load_iris().drop(columns="species")
    peer = GaussianMixture(3, covariance_type="diag", tol=1e-10, n_init=30, init_params="random_from_data")
    peer.set_params(reg_covar=1e-9, max_iter=2000, random_state=0).fit(iris)

    res = fit(iris, n_classes=3, n_starts=50)

    assert res.loglik == pytest.approx(150 * peer.score(iris), abs=1e-3)
    assert res.bic == pytest.approx(peer.bic(iris), abs=1e-2)


@pytest.mark.parametrize("n", [400, 6000])
def test_the_fit_is_a_fixed_point_of_the_textbook_em_on_all_rows(n):
    table, truth = draw(n)
    weight = np.random.default_rng(1).uniform(0.5, 2, n)

    res = fit(table.assign(w=weight), weights="w", n_classes=range(1, 5), n_starts=4)

    _, joint = textbook(table, res.posterior, weight)
    assert len(res.classes) == 3
    assert res.df == 2 + 3 * (4 + 3 + 3 + 2)
    assert res.loglik == pytest.approx(weight / weight.mean() @ logsumexp(joint, axis=1), abs=1e-3)
    assert res.bic == pytest.approx(-2 * res.loglik + res.df * np.log(n))
    assert_allclose(res.posterior, softmax(joint, axis=1), atol=2e-3)
    assert_allclose(res.predict_proba(table), res.posterior, atol=1e-12)
    assert adjusted_rand_score(truth, res.classification) > 0.7


def test_labels_bind_their_rows_and_the_count_starts_at_the_known_classes():
    table, truth = draw()
    label = pd.Series(np.array(["a", "b", None])[truth]).where(table.index % 5 == 0)
    votes = pd.DataFrame({"a": 0.7, "b": 0.3}, table.index[(table.index % 5 == 1) & (truth < 2)])

    res = fit(table.assign(type=label), "type ~ .", label_probabilities=votes)

    allowed = np.ones((len(table), 3))
    allowed[label == "a"], allowed[label == "b"], allowed[votes.index] = [1, 0, 0], [0, 1, 0], [0.7, 0.3, 0]
    assert res.classes == ["a", "b", "new_1"]
    assert res.enumeration.index.tolist() == list(range(2, 11))
    assert res.loglik == pytest.approx(logsumexp(textbook(table, res.posterior)[1], 1, allowed).sum(), abs=1e-3)
    assert res.held_out_accuracy > 0.85


def test_with_every_row_labeled_it_is_naive_bayes():
    table, truth = draw()

    res = fit(table.assign(type=truth), "type ~ .")

    assert res.enumeration.index.tolist() == [3]
    assert res.loglik == pytest.approx(textbook(table, np.eye(3)[truth])[1][table.index, truth].sum())


def test_copies_and_wild_values_count_as_they_are():
    x = np.append(np.random.default_rng(0).normal(size=99), 1e6)
    table = pd.DataFrame({"x": x, "twice": 2 * x, "zeros": np.where(np.arange(100) < 60, 0, x[::-1] + 5)})
    table = pd.concat([table, table], ignore_index=True)

    res = fit(table, n_classes=1)

    assert res.df == 6
    assert res.loglik == pytest.approx(stats.norm.logpdf(table, table.mean(), table.std(ddof=0)).sum())


def test_the_likelihood_never_falls_even_from_one_start(values):
    for seed in range(10):
        assert fit(values, n_starts=1, random_state=seed).enumeration["loglik"].is_monotonic_increasing


def test_one_count_gives_the_line_of_the_enumeration():
    table, _ = draw()

    assert fit(table, n_classes=5).loglik == fit(table, n_classes=[2, 5, 6]).enumeration.at[5, "loglik"]


def test_the_criterion_chooses():
    table = ssmbc.datasets.load_wine().iloc[:, :4].select_dtypes("number")
    chosen = {name: fit(table, criterion=name, n_classes=range(1, 7)) for name in ("bic", "aic", "icl", "sabic")}

    for name, res in chosen.items():
        assert len(res.classes) == res.enumeration[name].idxmin()
        assert f"lowest {name.upper()} of the models with 1 to 6 classes" in res.findings[0]
    assert len(chosen["aic"].classes) > len(chosen["bic"].classes)


@pytest.mark.parametrize("columns", [slice(None), slice(2, None)], ids=["mixed", "answers"])
def test_threads_order_and_units_change_nothing(columns):
    table = draw()[0].iloc[:, columns]
    other = table.sample(frac=1, random_state=0).iloc[:, ::-1].assign(scale=table["scale"] * 1e-9)

    res, threaded, shuffled = (
        fit(table, n_classes=4, n_jobs=1),
        fit(table, n_classes=4, n_jobs=2),
        fit(other, n_classes=4),
    )

    assert threaded.posterior.equals(res.posterior)
    assert shuffled.loglik == pytest.approx(res.loglik, abs=1e-3)
    assert_allclose(shuffled.posterior.sort_index(), res.posterior, atol=0.01)


def test_a_short_scale_is_an_item_unless_it_is_declared_a_number():
    table, _ = draw()

    item, number = (
        fit(table, "~ scale", n_classes=1),
        fit(table, "~ scale", n_classes=1, families={"scale": "continuous"}),
    )

    counts = table["scale"].value_counts()
    assert item.loglik == pytest.approx(counts @ np.log(counts / counts.sum()))
    assert (item.df, number.df) == (3, 2)


@pytest.mark.parametrize(("n", "width"), [(20, 1), (40, 3), (200, 2), (200, 10)])
def test_no_class_collapses_on_a_few_rows_of_noise(n, width):
    tables = (pd.DataFrame(np.random.default_rng(seed).normal(size=(n, width))) for seed in range(10))

    assert sum(len(fit(table, n_classes=range(1, 5)).classes) == 1 for table in tables) >= 8


def test_a_class_a_thousand_sd_away_leaves_each_its_own_sd():
    truth = np.arange(300) % 3
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(300, 2)) + np.array([[0], [6], [1000]])[truth])

    res = fit(table)

    assert adjusted_rand_score(truth, res.classification) == 1
    assert_allclose(res.params["sd"], 1, atol=0.25)


def test_the_summary_names_estimates_on_the_boundary():
    table, truth = draw(gaps=0)
    table["height"] += 100 * truth
    assert "boundary" not in notes(fit(table, n_classes=3))

    res = fit(
        table.assign(flag0=table["flag0"] * (truth > 0), score=table["score"].round(1) * (truth != 1)), n_classes=3
    )

    assert "a probability of 0 or 1, so that usual standard errors fail: flag0 in new_1." in notes(res)
    assert "a variance at its floor, so that usual standard errors fail: score in new_2." in notes(res)


def test_the_summary_doubts_a_lone_maximum_and_the_largest_count_and_claims_no_test():
    table, _ = draw()
    sure, lone, capped = fit(table), fit(table, n_classes=3, n_starts=1), fit(table, n_classes=[1, 2])

    assert sure.enumeration.at[3, "n_at_best"] > 6
    assert ["Only one start" in notes(res) for res in (sure, lone)] == [False, True]
    assert ["largest that was tried" in notes(res) for res in (sure, lone, capped)] == [False, False, True]
    assert "SABIC" in str(sure.summary())
    assert "chance" not in str(sure.summary())
    assert sure.candidates["p_value"].isna().all()


def test_the_summary_gives_the_estimated_shares_and_the_profiles(values, tmp_path):
    res = fit(values, n_classes=2)
    res.report(tmp_path / "report.html")

    tables = {table.title: table.frame for table in res.summary().tables}
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert_allclose(tables["Estimated shares"]["Share"], [0.7208, 0.2792], atol=5e-4)  # 145 of 216 are assigned
    assert_allclose(tables["Profiles"][res.classes].astype(float), res.profiles, atol=0.005)
    assert page.count("<h3>Profiles</h3>") == 1
    assert "subspace" not in page.lower()
    assert "p-value is" not in page


def test_a_row_with_no_answer_changes_no_criterion(values):
    padded = values.reindex(range(300))

    res, other = fit(values, n_classes=[1, 2]), fit(padded, n_classes=[1, 2])

    assert_allclose(other.enumeration, res.enumeration, rtol=1e-5)
    assert other.entropy == pytest.approx(res.entropy, rel=1e-5)
    assert_allclose(other.posterior.iloc[-1], [0.7208, 0.2792], atol=5e-4)
    assert "n = 216" in notes(other)


def test_gaps_get_the_models_own_expectations():
    table, _ = draw()
    res = fit(table, n_classes=3)
    (_, mean, _, chances), _ = textbook(table, res.posterior)
    z = res.posterior.to_numpy()
    expected = {
        "height": z @ mean[:, 0],
        "flag1": z @ chances[1][:, 1],
        "scale": z @ chances[3] @ [1, 2, 3, 4],
    }

    filled = res.impute(table)

    for name, column in expected.items():
        assert_allclose(filled[name], table[name].fillna(pd.Series(column)), atol=5e-3)
    likeliest = pd.Series(np.array(["blue", "green", "red"])[(z @ chances[4]).argmax(axis=1)])
    assert filled["color"].tolist() == table["color"].fillna(likeliest).tolist()
    assert_allclose(res.impute()["height"], filled["height"])


def test_the_profiles_and_the_entropy_are_the_models_own():
    table, _ = draw()
    res = fit(table.assign(w=1.0 + table.index % 3), weights="w", n_classes=3)
    columns, mixture = res.estimator.model_.columns, res.estimator.model_.mixture

    means, sds = (res.profiles.xs(level, level="level").T for level in ("mean", "sd"))

    assert_allclose(means, columns.center + columns.scale * mixture.mean[0], atol=5e-3)
    assert_allclose(sds, columns.scale * np.sqrt(mixture.var[0]), atol=5e-3)
    assert_allclose(res.profiles.iloc[4:].T, np.exp(mixture.log_level), atol=1e-3)
    assert res.entropy == pytest.approx(res.enumeration.at[3, "entropy"])


def test_simulated_rows_have_the_fitted_classes():
    table, _ = draw()
    res = fit(table, n_classes=3)
    (shares, mean, var, chances), _ = textbook(table, res.posterior)

    by_class = res.simulate(60_000, random_state=0).groupby("class", observed=True)

    assert_allclose(by_class.size() / 60_000, shares, atol=0.01)
    assert_allclose(by_class["height"].mean(), mean[:, 0], atol=0.2)
    assert_allclose(by_class["height"].var(), var[:, 0], rtol=0.05)
    assert_allclose(by_class["flag0"].mean(), chances[0][:, 1], atol=0.02)


def test_the_bootstrap_holds_the_number_of_classes():
    table = ssmbc.datasets.load_wine().iloc[:, :4].select_dtypes("number")
    res = fit(table, n_classes=range(1, 7), criterion="aic", n_starts=4)

    boot = res.bootstrap(10, n_jobs=1, random_state=0)

    assert boot.n_new_classes.to_dict() == {len(res.classes): 1}


@pytest.mark.parametrize("rows", [True, False])
def test_a_saved_fit_says_and_does_the_same(rows, tmp_path):
    table, _ = draw()
    res = fit(table, n_classes=range(2, 5), criterion="icl")

    res.save(tmp_path / "fit.ssmbc", rows=rows)
    loaded = ssmbc.load(tmp_path / "fit.ssmbc")

    assert loaded.enumeration.equals(res.enumeration)
    assert loaded.predict_proba(table).equals(res.predict_proba(table))
    assert loaded.impute(table).equals(res.impute(table))
    assert loaded.summary().findings == res.findings


def test_curating_and_the_report(tmp_path):
    table, truth = draw()
    res = fit(table, n_classes=range(1, 5))

    named = res.rename({"new_1": "short", "new_2": "tall", "new_3": "tall"}).split("short")
    updated = res.update(pd.Series("short", table.index[truth == 0][:20]))
    named.report(tmp_path / "report.html")

    assert sorted(named.classes) == ["short_1", "short_2", "tall"]
    assert updated.classes == ["short", "new_2", "new_3"]
    assert "SABIC" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_the_command(values, tmp_path, capsys):
    values.to_csv(path := tmp_path / "values.csv", index=False)
    flags = ["--model", "latent", "--n-classes", "1-3", "--criterion", "aic", "--n-starts", "7"]

    main(["fit", str(path), "--formula", "~ .", *flags, "--save", str(saved := tmp_path / "fit.ssmbc")])
    main(["fit", str(path), "--from", str(saved)])

    printed = " ".join(capsys.readouterr().out.split())
    assert printed.count("lowest AIC of the models with 1 to 3") == printed.count("of 7 starts") == 2


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"model": "auto", "n_starts": 5}, OptionError, 'n_starts=5 belongs to model="latent"'),
        ({"model": "diagonal", "n_starts": None, "criterion": "bic"}, OptionError, "criterion='bic' belongs to"),
        ({"criterion": "BIC"}, OptionError, "'bic' or 'icl'"),
        ({"n_starts": 0}, OptionError, "at least 1"),
        ({"search": "thesis"}, OptionError, "random starts"),
        ({"adjust": "D"}, OptionError, "no covariates"),
        ({"families": {"A": "count"}}, FeatureError, "'A' count"),
        ({"n_classes": 200}, OptionError, "200 new classes"),
    ],
)
def test_refusals(values, options, error, message):
    with pytest.raises(error, match=message):
        fit(values, **options)


def test_other_models_have_no_enumeration(values):
    with pytest.raises(OptionError, match="no enumeration"):
        _ = ssmbc.fit("~ .", values).enumeration


def test_dask_is_refused(values):
    table = pytest.importorskip("dask.dataframe").from_pandas(values, npartitions=2)

    with pytest.raises(OptionError, match=r"compute\(\) first"):
        fit(table)


def test_the_ratio_test_of_stouffer_and_toby(values):
    tests = ssmbc.lrt("~ .", values, "latent", n=39, n_jobs=1, random_state=0, n_starts=5)

    assert_allclose(tests["statistic"], [78.364, 2.333], atol=0.05)
    assert tests.at[1, "p_value"] == 1 / 40
    assert tests.at[2, "p_value"] > 0.1


def test_the_ratio_test_holds_its_level_where_gaps_leave_little_to_fit():
    """Each row answers only two of the questions. Complete replicates would have far larger ratios."""
    p_values = []
    for rng in map(np.random.default_rng, range(40)):
        table = pd.DataFrame(1.0 * (rng.random((120, 8)) < 0.5))
        table = table.mask((np.arange(120)[:, None] % 4) != np.arange(8) // 2)
        p_values.append(ssmbc.lrt("~ .", table, "latent", 1, 9, 1, rng, n_starts=3).at[1, "p_value"])

    assert np.mean(p_values) == pytest.approx(0.55, abs=0.13)


def test_the_ratio_test_starts_at_the_known_classes():
    table, truth = draw(200)
    table["type"] = pd.Series(np.array(["a", "b", None])[truth]).where(table.index % 4 == 0)

    tests = ssmbc.lrt("type ~ .", table, "latent", 2, 19, 1, 0, n_starts=4)

    assert tests["p_value"].to_dict() == {2: 0.05}
    with pytest.raises(OptionError, match="n_starts belong"):
        ssmbc.lrt("type ~ height", table, "V", n_starts=4)
