"""The guides print what they show, and their claims hold. `python docs/refresh.py` rewrites their output."""

import re
from functools import cache

import networkx as nx
import pandas as pd
import pytest
from docs_examples import DOCS

from docs import refresh


@pytest.fixture(scope="module")
def ran(tmp_path_factory):
    """For a page: its text with today's output, the names that it defines, and the folder that it wrote in."""

    @cache
    def once(name):
        [page], folder = [each for each in refresh.PAGES if each.stem == name], tmp_path_factory.mktemp(name)
        return *refresh.run(page, folder), folder

    return once


@pytest.mark.parametrize("page", refresh.PAGES, ids=lambda page: page.stem)
def test_a_page_shows_what_it_prints(ran, page):
    text, _, folder = ran(page.stem)
    assert text == page.read_text("utf-8")
    assert all((folder / name).exists() for name in re.findall(r"\(\.\./images/(.*?)\)", text))


def test_five_departments_work_as_four(ran):
    _, names, folder = ran("spreadsheet")
    departments = names["staff"].set_index("Name")["Department"]
    clusters = pd.Series(nx.get_node_attributes(nx.read_gexf(folder / "office.gexf"), "cluster"))
    assert departments.groupby(clusters).agg(set).tolist() == [
        {"Engineering"},
        {"Sales"},
        {"Support"},
        {"Finance", "Legal"},
    ]


def test_each_subject_is_a_topic(ran):
    names = ran("topics")[1]
    assert names["model"].result_.sizes.tolist() == [110, 90, 70, 50]  # as examples/make_guide_data.py wrote them
    assert names["model"].predict(names["new"]).tolist() == [1, 0]


def test_old_cells_keep_their_type_and_b_cells_are_new(ran):
    names = ran("cells")[1]
    first, both = names["first"], names["both"]
    assert both.obs["cell_type"][first.obs_names].tolist() == first.obs["cell_type"].tolist()
    found = pd.crosstab(both.obs["bulk_labels"], both.obs["cell_type"]).idxmax(axis=1)
    expected = {"CD19+ B": "new-1", "CD14+ Monocyte": "Monocyte", "Dendritic": "Dendritic", "CD56+ NK": "T and NK"}
    assert found[list(expected)].to_dict() == expected
    legend = [text.get_text() for text in names["axes"][0].get_legend().get_texts()]
    assert legend == list(both.obs["cell_type"].cat.categories)

    for example in refresh.BLOCK.finditer((DOCS / "scanpy.md").read_text("utf-8")):  # it goes on from the guide
        exec(example["code"], names)
    assert both.obs["adaptive"].nunique() > 1 and both.obs["joint"].nunique() > 1


def test_keeping_systems_apart_undoes_the_chains(ran):
    names = ran("duplicates")[1]
    records = names["records"]
    assert not records.duplicated(["customer", "system"]).any()
    assert names["chained"].compare(records["person"]).ari < 0.6 < 0.95 < names["linked"].compare(records["person"]).ari


def test_one_team_splits_and_two_merge(ran):
    changes = ran("time")[1]["changes"].query("time > 1 and change != 'kept'")
    assert changes[["time", "change"]].values.tolist() == [[4, "split"]] * 2 + [[7, "merged"]] * 2
