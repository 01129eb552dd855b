from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"


def test_the_manual_shows_the_credit_example_as_it_is():
    example = (DOCS / "examples/test_credit_model.py").read_text()
    assert example in (DOCS / "verification.md").read_text()
