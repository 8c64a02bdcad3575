"""The manual's pages, and the examples in them."""

import re
from textwrap import dedent

from checkout import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return [dedent(block) for block in re.findall(rf"```{language}\n(.*?)```", page.read_text(), re.DOTALL)]


def commands(block):
    """Each on one line, without its comment."""
    lines = (re.sub(r"(^|\s)#\s.*", "", line).strip() for line in block.replace("\\\n", " ").splitlines())
    return [line for line in lines if line]


def readme_command(start):
    (found,) = (
        line for block in blocks(PAGES[0], "sh") for line in commands(block) if line.startswith(start)
    )
    return found
