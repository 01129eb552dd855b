import re
import runpy
import shutil
import sys

import pytest

from tests.processes import ROOT, output_of

EXAMPLES = ROOT / "docs/examples"


@pytest.fixture
def quickstart(tmp_path, monkeypatch, capsys):
    """Run the script on a file of this content; give what it printed, or its parting message."""

    def run(content, *arguments):
        path = tmp_path / "table.csv"
        if content is not None:
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        monkeypatch.setattr(sys, "argv", ["quickstart.py", str(path), *arguments])
        try:
            runpy.run_path(str(EXAMPLES / "quickstart.py"), run_name="__main__")
        except SystemExit as stop:
            return stop.code
        return capsys.readouterr().out

    return run


def csv(row):
    return "x,y\n" + "".join(f"{row(number)}\n" for number in range(40))


PLAIN = csv(lambda number: f"{number}.5,{'é' if number < 20 else 'None'}")


def test_quickstart_learns_penguins_and_leaves_no_file(tmp_path):
    printed = output_of(EXAMPLES / "quickstart.py", cwd=tmp_path)
    assert printed.startswith("Predicting 'species' from 344 rows.")
    assert "Gentoo" in printed
    assert float(re.search(r"held-out rows: ([\d.]+)%", printed)[1]) > 90
    assert printed.endswith("equal: True\n")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("content", "way_out", "result"),
    [
        (csv(lambda n: f"{n},{n * 7}"), ["--task", "regression"], "RMSE"),
        (csv(lambda n: f"{n or 'n.d.'},{n < 20}"), ["--numeric", "x"], "Accuracy"),
        (csv(lambda n: f"{n or 'n.d.'},{n < 20}"), ["--categorical", "x"], "Accuracy"),
    ],
    ids=["task", "numeric", "categorical"],
)
def test_quickstart_has_the_options_that_errors_name(quickstart, content, way_out, result):
    message = quickstart(content)
    assert f"{way_out[0][2:]}=" in message
    assert way_out[0] in message
    assert result in quickstart(content, *way_out)


@pytest.mark.parametrize(
    "saved",
    [
        "\ufeff" + (PLAIN + ",\n").replace(",", ";").replace("\n", "\r\n"),
        "Sales of the year\n\n" + PLAIN.replace(",", "\t"),
        PLAIN.replace(",", ", "),
        PLAIN.replace("\n", "\r\n", 9),
        PLAIN.replace("\n", "\n   \n", 2),
        PLAIN.replace("\n", ",\n"),
    ],
    ids=["semicolons", "title", "spaces", "line ends", "line of spaces", "trailing separator"],
)
def test_quickstart_reads_what_a_spreadsheet_saves(quickstart, saved):
    printed = quickstart(saved)
    assert "None" in printed
    assert printed == quickstart(PLAIN)


def test_quickstart_skips_a_title_that_looks_like_names(quickstart):
    assert "Pass --skip if a title" in quickstart("Sales,\n" + PLAIN)
    assert quickstart("Sales,\n" + PLAIN, "--skip", "1") == quickstart(PLAIN)


def test_quickstart_finds_the_target_in_any_case(quickstart):
    assert quickstart(PLAIN, "Y") == quickstart(PLAIN)


def test_quickstart_reads_a_few_whole_numbers_as_numbers(quickstart):
    printed = quickstart(csv(lambda n: f"{n % 4},{int(n % 4 > 1)}"))
    assert "from 40 rows" in printed
    assert "x <= 1.5" in printed


def test_quickstart_reads_iso_dates(quickstart):
    assert "x <= 2023-01-1" in quickstart(csv(lambda n: f"2023-01-{n // 2 + 6:02},{n < 20}"))


@pytest.mark.parametrize("cell", ["03/{:02}/2023", '"1,2{:02}"', '"39,{}"'])
def test_quickstart_guesses_at_no_cell(quickstart, cell):
    assert "Column 'x'" in quickstart(csv(lambda n: f"{cell.format(n % 12 + 1)},{n < 20}"))


def test_quickstart_takes_no_row_for_a_comment(quickstart):
    assert "from 40 rows" in quickstart(csv(lambda n: f"{'ab'[n % 2] if n else '#1'},{n % 2}"))


@pytest.mark.parametrize(
    ("content", "target", "message"),
    [
        (None, "y", "No such file"),
        ("", "y", "no rows"),
        ("x,y\n", "y", "no rows"),
        (PLAIN, "yy", "Did you mean 'y'?"),
        (PLAIN.encode("cp1252"), "y", "not in UTF-8"),
        (PLAIN.replace("\n7.5,", "\n7.5,a,"), "y", "each row as many cells"),
    ],
    ids=["absent", "empty", "header", "target", "encoding", "ragged"],
)
def test_quickstart_explains_bad_input(quickstart, content, target, message):
    assert message in quickstart(content, target)


def test_the_picture_is_drawn(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    runpy.run_path(str(tmp_path / "examples/picture.py"), run_name="__main__")
    assert (tmp_path / "penguins.png").read_bytes().startswith(b"\x89PNG")
