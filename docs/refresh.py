"""Runs the manual's examples, and rewrites the output and the pictures that it shows: python docs/refresh.py [PAGE ...]

A page's `python` and `sh` blocks run in order, in an empty folder beside a copy of examples/. What a block prints
replaces the indented block right after it. A picture that it saves replaces the page's picture of that name.
"""

import io
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import chdir, redirect_stdout
from pathlib import Path
from textwrap import indent

import matplotlib
import pandas as pd
from matplotlib import pyplot

DOCS = Path(__file__).resolve().parent
EXAMPLES = DOCS.parent / "examples"
GUIDES = sorted(DOCS.glob("guides/*.md"))
PAGES = [*GUIDES, *(DOCS / f"{name}.md" for name in ("results", "scale", "constraints"))]
BLOCK = re.compile(r"(?P<fenced>```(?P<language>python|sh)\n(?P<code>(?s:.*?))```\n)(?P<output>\n(    .*\n)+)?")


def run_command(line):
    """Without the line that gives its time."""
    program, *words = shlex.split(line)
    printed = subprocess.run([sys.executable, "-m", program, *words], stdout=subprocess.PIPE, text=True, check=True)
    return re.sub(r"(?m)^Time .*\n", "", printed.stdout)


def run(page, folder):
    """The page's text with today's output, and the names that its examples define."""
    names = {"__name__": "example"}

    def with_output(block):
        with redirect_stdout(io.StringIO()) as stream:
            if block["language"] == "python":
                exec(block["code"], names)
            else:
                stream.writelines(map(run_command, block["code"].splitlines()))
        printed = "".join(f"{line.rstrip()}\n" for line in stream.getvalue().splitlines() if line.strip())
        return f"{block['fenced']}\n{indent(printed, '    ')}" if printed and block["output"] else block[0]

    matplotlib.use("agg")
    shutil.copytree(EXAMPLES, folder / "examples")
    with chdir(folder), pd.option_context("display.width", 120, "display.max_columns", None):
        text = BLOCK.sub(with_output, page.read_text("utf-8"))
    pyplot.close("all")
    return text, names


def refresh(page):
    with tempfile.TemporaryDirectory() as name:
        text, _ = run(page, folder := Path(name))
        page.write_text(text, "utf-8")
        for picture in folder.glob("*.png"):
            if f"images/{picture.name})" in text:
                shutil.copy(picture, DOCS / "images")


if __name__ == "__main__":
    chosen = [Path(name).resolve() for name in sys.argv[1:]]
    for each in chosen or PAGES:
        refresh(each)
    if not chosen:
        with chdir(DOCS / "images"):
            for script in ("pictures", "growing_graph", "ring_of_cliques"):
                runpy.run_path(str(EXAMPLES / f"{script}.py"), run_name="__main__")
