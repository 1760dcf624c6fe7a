import pytest

import ssmbc
from ssmbc.exceptions import FeatureError


def test_a_column_whose_wide_range_hides_its_units_is_converted_with_the_others():
    iris = ssmbc.datasets.load_iris().set_axis([*"abcd", "type"], axis=1)
    res = ssmbc.fit("type ~ .", iris, random_state=0)

    with pytest.raises(FeatureError, match="'a' seems to be in other units"):
        res.predict(iris.assign(a=iris.a * 10, d=iris.d * 10))
