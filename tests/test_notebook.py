"""What a notebook shows."""

from gpuasm.notebook import format_cell


def test_large_numbers_are_written_out():
    cells = [format_cell(value) for value in (24752.3, 773.5, 0.090909, 12345, 3e20, float("nan"))]
    assert cells == ["24752", "773.5", "0.09091", "12,345", "3e+20", "nan"]
