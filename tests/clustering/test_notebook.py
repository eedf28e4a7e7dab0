"""What a notebook shows."""

import sys
from unittest.mock import Mock

import pytest

from gpuasm import progress
from gpuasm.clustering.notebook import format_cell


def test_large_numbers_are_written_out():
    cells = [format_cell(value) for value in (24752.3, 773.5, 0.090909, 12345, 3e20, float("nan"))]
    assert cells == ["24752", "773.5", "0.09091", "12,345", "3e+20", "nan"]


def test_the_bar_needs_no_widgets_and_is_cleared_after_an_interruption(monkeypatch):
    monkeypatch.setitem(sys.modules, "IPython.display", ipython := Mock())
    monkeypatch.setattr("rich.console._is_jupyter", lambda: True)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt), progress.reporting(True) as report:
        for fraction in (0.25, 0.251, 0.5):
            report(fraction)
        raise KeyboardInterrupt
    shown = [call.args[0]["text/plain"] for call in ipython.display.return_value.update.call_args_list]
    assert shown == ["Clustering 25%", "Clustering 50%", ""]
