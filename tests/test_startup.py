from importlib import import_module
from pkgutil import iter_modules

import pureforest as pf
from tests.processes import output_of

HEAVY = """
    dask distributed graphviz hypothesis llvmlite matplotlib numba onnx pandas polars pyarrow
    scipy shap sklearn sqlglot
"""
PROGRAM = """
import sys
import pureforest as pf

fruit = [
    ["Green", 3, "Apple"], ["Yellow", 3, "Apple"], ["Red", 1, "Grape"], ["Red", 1, "Grape"],
    ["Yellow", 3, "Lemon"],
]
tree = pf.prune(pf.build(pf.dataset(fruit, columns=["color", "diameter", "label"])))
pf.classify(pf.from_json(pf.to_json(tree)), fruit), pf.evaluate(tree, fruit), pf.to_text(tree)
print(*sys.modules)
"""


def test_a_five_row_example_imports_neither_numba_nor_an_optional_library():
    imported = set(output_of("-c", PROGRAM).split())
    assert "numpy" in imported
    assert imported.intersection(HEAVY.split()) == set()


def test_a_subpackage_is_imported_when_one_of_its_names_is_first_used():
    program = """
import sys
import pureforest as pf

pf.classify(pf.build([[1, "a"], [2, "b"]]), [[1]])
print("pureforest.verification" in sys.modules)
print(pf.prove is sys.modules["pureforest.verification"].prove, hasattr(pf, "disprove"))
"""
    assert output_of("-c", program).split() == ["False", "True", "False"]


def test_every_subpackage_s_public_names_are_listed():
    packages = (each.name for each in iter_modules(pf.__path__) if each.ispkg)
    modules = [import_module(f"pureforest.{each}") for each in packages]
    public = {name for each in modules for name in getattr(each, "__all__", ())}
    assert {"build", "to_onnx"} <= public <= set(pf.__all__) <= set(dir(pf))
