"""The plain EM of the compiled engine against its NumPy twin."""

from dataclasses import replace

import numpy as np
import pytest
import twins
from numpy.testing import assert_allclose
from scipy.special import logsumexp, softmax

from ssmbc._data.dataset import LabelCodes
from ssmbc._data.encoded import Encoded
from ssmbc._data.numeric.columns import encode, survey_columns
from ssmbc._methods.mixture.model.em import NEW, Problem, Rules
from ssmbc._methods.mixture.model.transformation import plain_transformation, residualize
from ssmbc._runtime.threads import Threads

pytestmark = pytest.mark.usefixtures("each_kernel_path")


class Case:
    """A problem with gaps, weights, and sure and uncertain labels, and the twin's parameters at a random start."""

    def __init__(self, n_numbers, n_items, n_classes, gaps=0.1, n_rows=1203):
        rng = np.random.default_rng(0)
        truth = rng.integers(2, size=(n_rows, 1))
        numbers = rng.normal(size=(n_rows, n_numbers)) + truth
        X = np.hstack([numbers, rng.binomial(1 + np.arange(n_items) % 4, 0.3 + 0.4 * truth)])
        X[rng.random(X.shape) < gaps] = np.nan
        families = dict.fromkeys(range(n_numbers, X.shape[1]), "categorical")
        columns = encode(survey_columns(X, families, False, Threads()))
        shares = rng.random((n_rows, 2)) * (rng.random((n_rows, 2)) < 0.2)
        self.weight = rng.uniform(0.5, 2, n_rows)
        data = Encoded(X, LabelCodes.from_shares(shares), self.weight, columns=columns)
        residuals = residualize(data, plain_transformation(columns))
        self.problem = Problem(residuals, data.labels, self.weight, Rules(plain=True, tol=0), Threads())

        self.x, self.answers = residuals.x, np.nan_to_num(X[:, n_numbers:], nan=-1).astype(int)
        self.allowed = np.where(data.labeled[:, None], np.pad(data.labels.shares(), [(0, 0), (0, n_classes - 2)]), 1)
        self.start = twins.latent_step(self.x, self.answers, rng.dirichlet(np.full(n_classes, 0.1), n_rows))
        weight, mean, var, chances = self.start
        blank = self.problem.blank(np.append([0, 1], np.full(n_classes - 2, NEW)))
        log_level = np.log(np.hstack([blank.log_level[:, :0], *chances]), order="C")
        self.mixture = replace(blank, weight=weight, mean=mean[None], var=var[None], log_level=log_level).copy()

    def engine(self, problem=None):
        problem = problem or self.problem
        out = problem.outputs(np.empty(self.allowed.shape), None)
        return problem.engine(self.mixture, out, fitted=True)

    def step(self, parameters):
        """The twin's log-likelihood at these parameters, and its next ones."""
        with np.errstate(divide="ignore"):
            log_p = twins.latent_joint(self.x, self.answers, *parameters) + np.log(self.allowed)
        resp = softmax(log_p, axis=1) * self.weight[:, None]
        return self.weight @ logsumexp(log_p, axis=1), twins.latent_step(self.x, self.answers, resp)


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize(("n_numbers", "n_items", "n_classes"), [(0, 7, 2), (5, 0, 4), (9, 3, 5), (1, 1, 9)])
def test_two_steps_are_those_of_textbook_em(n_numbers, n_items, n_classes, gaps):
    case = Case(n_numbers, n_items, n_classes, gaps)
    engine, parameters = case.engine(), case.start

    for _ in range(2):
        loglik, parameters = case.step(parameters)
        assert engine.loglik == pytest.approx(loglik, rel=1e-11)
        engine.run(1)

    weight, mean, var, chances = parameters
    assert_allclose(case.mixture.weight, weight, rtol=1e-9)
    assert_allclose(case.mixture.mean[0], mean, atol=1e-9)
    assert_allclose(case.mixture.var[0], var, rtol=1e-9)
    assert_allclose(np.exp(case.mixture.log_level), np.hstack([mean[:, :0], *chances]), rtol=1e-9)


def test_rounds_never_lower_the_likelihood_and_outrun_plain_steps():
    case = Case(0, 7, 6)  # four classes too many, so the likelihood is flat
    engine, logliks, parameters = case.engine(), [], case.start

    engine.run(1)
    for _ in range(40):
        engine.run(3)
        logliks.append(engine.loglik)
    for _ in range(2 * engine.n_iter):
        plain, parameters = case.step(parameters)

    assert np.diff(logliks).min() > -1e-8
    assert logliks[-1] > plain


def test_a_plain_fit_refuses_what_it_would_ignore():
    case = Case(2, 1, 3)

    with pytest.raises(ValueError, match="plain fit"):
        case.engine(case.problem.but(rules=Rules(plain=True, model_labels=True)))
    case.mixture.nu = 5.0
    with pytest.raises(ValueError, match="plain fit"):
        case.engine()
