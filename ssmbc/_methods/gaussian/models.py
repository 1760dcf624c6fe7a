"""The covariance models. A name says whether volume, shape and orientation are Equal, Variable or the Identity.

Celeux and Govaert (1995) define them; the names are those of Scrucca, Fop, Murphy and Raftery (2016).
"""

from collections.abc import Iterable
from functools import cache

from ssmbc._data import did_you_mean
from ssmbc._numerics.gaussian_em.kernel import MODELS
from ssmbc.exceptions import OptionError

ONE_FEATURE = ("E", "V")


def read_models(models: str | Iterable[str] | None, n_features: int, option: str = "models") -> list[str]:
    """Return the names that the user chose, or else all that suit so many features."""
    valid = list(ONE_FEATURE if n_features == 1 else MODELS)
    if models is None:
        return valid
    chosen = list(models) if isinstance(models, Iterable) and not isinstance(models, str) else [models]
    for name in chosen:
        if name not in valid:
            raise OptionError(
                f"{option} names {name!r}, which is no model for n_features={n_features}.{did_you_mean(name, valid)} "
                f"Use {', '.join(valid)}."
            )
    if not chosen:
        raise OptionError(f"{option} is empty. Give some of {', '.join(valid)}, or None for all.")
    return list(dict.fromkeys(map(str, chosen)))


@cache
def spell(model: str, n_components: int) -> str:
    """Return the simplest equivalent model's three letters. One feature has no shape, and one component shares all."""
    letters = model.ljust(3, "I")
    return letters.replace("V", "E") if n_components == 1 else letters


@cache
def is_diagonal(model: str) -> bool:
    """Whether the features are independent within a component."""
    return spell(model, 2)[2] == "I"


@cache
def count_parameters(model: str, n_components: int, n_features: int) -> int:
    """Return the number of free parameters in the proportions, means and covariances together."""
    copies = {"I": 0, "E": 1, "V": n_components}
    sizes = 1, n_features - 1, n_features * (n_features - 1) // 2
    in_covariances = sum(copies[letter] * size for letter, size in zip(spell(model, n_components), sizes, strict=True))
    return n_components - 1 + n_components * n_features + in_covariances


def describe(model: str) -> list[str]:
    """Return the components' volume, shape and orientation in words. One feature has only a volume."""
    words = {"E": "equal", "V": "varying", " ": ""}
    identities = "", "spherical", "" if model[1:2] == "I" else "the axes"
    return [words.get(letter, identity) for letter, identity in zip(model.ljust(3), identities, strict=True)]
