"""Starting from your own messy CSV

pandas reads the file, and ssmbc takes the DataFrame. Where a column could be read in two ways, ssmbc stops and names
the remedy. This page follows those messages through [cells.csv](cells.csv), a table of simulated neurons with the
faults of a lab's spreadsheet.
"""

import textwrap
from pathlib import Path

import pandas as pd

import ssmbc
from ssmbc.exceptions import InputError

path = Path(__file__).with_name("cells.csv")
print(*path.read_text(encoding="utf-8").splitlines()[:5], sep="\n")


def try_to_fit(formula, data):
    try:
        ssmbc.fit(formula, data, random_state=0)
    except InputError as error:
        print(textwrap.fill(str(error), 100), end="\n\n")


# %% One spelling for each label
# The fields are separated by semicolons. Blank labels and `?` mean unlabeled, and spaces around a label do not count.
# But only you know whether two spellings are one class.
cells = pd.read_csv(path, sep=";", index_col="cell")
try_to_fit("type ~ .", cells)

# %% Numbers that were read as text
# Renaming settles the label. Next come the decimal commas, and then a note in place of a number.
try_to_fit("type ~ .", cells.replace({"type": {"Basket": "basket"}}))
cells = pd.read_csv(path, sep=";", index_col="cell", decimal=",")
try_to_fit("type ~ .", cells.replace({"type": {"Basket": "basket"}}))

# %% Columns that do not describe the cells
# This call reads the file as it was meant. `index_col` keeps the cells' names out of the features, and puts them on
# every result. `dropna` takes out any rows of bare separators. A date is no feature either.
cells = pd.read_csv(path, sep=";", index_col="cell", decimal=",", na_values=["n.d."]).dropna(how="all")
cells = cells.replace({"type": {"Basket": "basket"}})
try_to_fit("type ~ .", cells)

# %% Fit, and read the notes
# There is no need to scale, to impute, or to code the layers as numbers. Check that the classes are the ones that you
# expect, and that the notes at the end agree with what you know of the table.
res = ssmbc.fit("type ~ . - recorded", cells, random_state=0)
print(res.summary(max_features=2))

# %% Faults that only the fit can show
# One cell's soma area lost its decimal comma, and another cell has the wrong label. Correct such rows in the file, and
# fit again.
print(cells.loc[res.outliers, ["soma area"]])
print(res.doubtful_labels())

# %% Put the result beside the data
# `to_csv` writes it out. Keep it apart from the table that you fit, or `.` would take in the new columns.
found = cells.assign(found=res.classification, uncertainty=res.uncertainty.round(3))
print(found[["type", "found", "uncertainty"]].head())

# %% Other files
# ssmbc never drops a row, so leave out the ones that are not cases.
#
# | The file has | Give `read_csv` |
# |---|---|
# | Tabs between the fields | `sep="\t"` |
# | A space after each separator | `skipinitialspace=True` |
# | A title above the column names | `skiprows=2`, for two such lines |
# | A row of units below them | `skiprows=[1]` |
# | A row of totals at the end | `skipfooter=1, engine="python"`. Otherwise ssmbc stops and names the row. |
# | A code for missing values, such as -999 | Nothing; give `missing=[-999]` to `ssmbc.fit`, which asks for it. |
# | A class called `NA` or `None` | `keep_default_na=False, na_values=[""]`. Otherwise its rows are unlabeled. |
# | Accents that fail to decode | Its `encoding`, often `"cp1252"` from Excel on Windows |
#
# [The formula and your table](../docs/formula.md) says how each kind of column is read.
