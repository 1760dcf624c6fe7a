"""Turn a vignette's script into a page.

The docstring holds the title and the introduction. ``# %% Heading`` starts a section, the comments right below it are
its Markdown, and the rest is its code.
"""

import re
from itertools import takewhile


def script_to_markdown(script: str) -> str:
    _, docstring, body = script.split('"""', 2)
    setup, *sections = re.split(r"^# %% ", body, flags=re.MULTILINE)
    parts = [f"# {docstring}", _fenced(setup)]
    for section in sections:
        heading, *lines = section.splitlines()
        prose = [line[2:] for line in takewhile(lambda line: line.startswith("#"), lines)]
        parts += [f"## {heading}", "\n".join(prose), _fenced("\n".join(lines[len(prose) :]))]
    return "\n\n".join(part.strip() for part in parts if part)


def _fenced(code: str) -> str:
    return f"```python\n{code.strip()}\n```" if code.strip() else ""
