import re
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from ssmbc._report import Summary, Table, list_names

AWKWARD = ["<b>x</b>", "a_b & 50%", "=1+1", "细胞", "$x^2$", r"\input{a}~", "[1]", "%s"]


def everywhere(text):
    return Summary(text, {text: text}, [Table(text, pd.DataFrame({text: [text]}), note=text)], [text])


def test_text_aligns_names_left_and_numbers_right():
    frame = pd.DataFrame({"Class": ["a", "a", "b"], "Rows": [1, 20, 300], "Share": [0.5, np.nan, 0.125]})
    table = Table("Classes", frame, {"Share": ".1%"}, grouped=True)

    lines = str(Summary("Fit", {"BIC": 1234.56, "Converged": True, "df": 3}, [table], ["Read me."])).splitlines()

    assert [line.split() for line in lines if line.strip("=-")] == [
        ["Fit"],
        ["BIC:", "1235", "df:", "3"],
        ["Converged:", "yes"],
        ["Classes"],
        ["Class", "Rows", "Share"],
        ["a", "1", "50.0%"],
        ["20"],
        ["b", "300", "12.5%"],
        ["Notes:"],
        ["[1]", "Read", "me."],
    ]
    assert {len(line) for line in lines if line.endswith(("%", "=", "-", "Share"))} == {78}


@pytest.mark.parametrize("text", AWKWARD)
def test_names_stay_text_in_plain_text_and_html(text):
    summary = everywhere(text)
    page = ElementTree.fromstring(summary.as_html())

    assert summary.as_text().count(text) >= 8
    assert "".join(page.itertext()).count(text) >= 8
    assert {element.tag for element in page.iter()} == {
        "div",
        "table",
        "caption",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
        "p",
    }
    assert summary._repr_html_() == summary.as_html()


def test_latex_escapes_every_special_character_once():
    latex = everywhere(r"[a_b] & 5% $x^2$ #{\y}~<|>").as_latex()
    escaped = (
        r"{[}a\_b{]} \& 5\% \$x\textasciicircum{}2\$ \#\{\textbackslash{}y\}\textasciitilde{}"
        r"\textless{}\textbar{}\textgreater{}"
    )

    assert latex.count(escaped) == 8
    assert not re.search(r"(?<!\\)[$%#_^~]", latex)


def test_control_characters_are_spelled_out():
    text = everywhere("a\nb\x1b[2J").as_text()

    assert "\x1b" not in text
    assert text.count(r"a\nb\x1b[2J") == 8


def test_long_names_are_shortened_only_while_they_stay_distinct():
    def shown(names):
        return Summary("", tables=[Table("", pd.DataFrame({"Feature": names}))]).as_text()

    assert "aaaa...aaaa" in shown(["a" * 200 + "1", "a" * 200 + "2"])
    assert "..." not in shown(["a" * 30 + "1" + "a" * 30, "a" * 30 + "2" + "a" * 30])


def test_a_long_list_of_names_is_cut():
    assert list_names("ab") == "a, b"
    assert list_names(range(2000)) == "0, 1, 2, 3, 4, 5, 6, 7 and 1992 more"
