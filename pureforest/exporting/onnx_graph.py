"""An ONNX graph under construction, which is also the `Notation` for an ensemble's arithmetic."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from attrs import Factory, evolve, frozen

from pureforest.errors import SettingsError, needs_extra

with needs_extra("onnx"):
    from onnx import (
        GraphProto,
        ModelProto,
        NodeProto,
        TensorProto,
        ValueInfoProto,
        helper,
        numpy_helper,
    )

DOUBLE, INT64, BOOL, STRING = (
    TensorProto.DOUBLE,
    TensorProto.INT64,
    TensorProto.BOOL,
    TensorProto.STRING,
)
_ML = "ai.onnx.ml"
_OPSETS = [helper.make_opsetid("", 20), helper.make_opsetid(_ML, 5)]
_OPERATORS = {ast.Sub: "Sub", ast.Mult: "Mul", ast.Div: "Div", ast.GtE: "GreaterOrEqual"}
# A protocol buffer holds 2 GiB.
_MOST_BYTES = 2_000_000_000


def check_size(n_bytes: int) -> None:
    if n_bytes > _MOST_BYTES:
        raise SettingsError(
            f"This model needs {n_bytes / 1e9:.1f} GB as ONNX, and a file holds 2 GB. "
            "Grow fewer or smaller trees."
        )


def port(name: str, kind: int, shape: Sequence[int | str], about: str = "") -> ValueInfoProto:
    """An input or an output."""
    return helper.make_tensor_value_info(name, kind, shape, about)


@frozen
class Graph:
    """Operators in the order that they run. A tensor is known by its name."""

    names: Iterator[str]
    nodes: list[NodeProto] = Factory(list)
    constants: list[TensorProto] = Factory(list)

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        """An operator's output. An input is the name of a tensor, or else a constant."""
        return self.several(1, operator, *inputs, **attributes)[0]

    def several(self, count: int, operator: str, *inputs: Any, **attributes: Any) -> list[str]:
        given = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        outputs = [next(self.names) for _ in range(count)]
        self.nodes.append(helper.make_node(operator, given, outputs, **attributes))
        return outputs

    def constant(self, values: Any) -> str:
        self.constants.append(numpy_helper.from_array(np.asarray(values), next(self.names)))
        return self.constants[-1].name

    def ml(self, operator: str, source: str, **attributes: Any) -> str:
        """The output of an operator of `ai.onnx.ml`. An attribute that is an array is a tensor."""
        given = {
            name: numpy_helper.from_array(each) if isinstance(each, np.ndarray) else each
            for name, each in attributes.items()
        }
        return self(operator, source, domain=_ML, **given)

    def looked_up(self, keys: str, table: Mapping[Any, int]) -> str:
        """Each key's value in the table, or else 0."""
        listed = np.array(list(table), object if isinstance(next(iter(table)), str) else None)
        columns = {"keys": listed, "values": list(table.values()), "default": [0]}
        tensors = {f"{name}_tensor": np.asarray(each) for name, each in columns.items()}
        return self.ml("LabelEncoder", keys, **tensors)

    def stacked(self, vectors: Sequence[str], axis: int) -> str:
        return self("Concat", *(self("Unsqueeze", each, [axis]) for each in vectors), axis=axis)

    def inner(self) -> "Graph":
        """The body of a loop."""
        return evolve(self, nodes=[], constants=[])

    def finished(self, inputs: list[ValueInfoProto], outputs: list[ValueInfoProto]) -> GraphProto:
        return helper.make_graph(self.nodes, next(self.names), inputs, outputs, self.constants)

    def model(
        self,
        inputs: list[ValueInfoProto],
        outputs: list[tuple[str, ValueInfoProto]],
        metadata: dict[str, str],
    ) -> ModelProto:
        """The whole model, with each of some tensors as an output."""
        self.nodes.extend(helper.make_node("Identity", [each], [to.name]) for each, to in outputs)
        model = helper.make_model(
            self.finished(inputs, [each for _, each in outputs]),
            opset_imports=_OPSETS,
            ir_version=helper.find_min_ir_version_for(_OPSETS),
            producer_name="pureforest",
        )
        helper.set_model_props(model, metadata)
        return model

    def evaluated(self, expression: str) -> str:
        """The tensor for an expression over tensors' names. No user's text is ever in one."""
        return self._operand(ast.parse(expression, mode="eval").body)

    def _operand(self, term: ast.expr) -> str:
        match term:
            case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
                return self(_OPERATORS[type(sign)], self._operand(left), self._operand(right))
            case ast.Name(name):
                return name
        return self.constant(float(ast.literal_eval(term)))

    def number(self, number: float) -> str:
        # ONNX Runtime drops a factor that is 1 as a float32. Doubling and halving round nothing.
        if 0 < abs(number - 1) < 1e-6:
            return f"2 * {self.constant(number / 2)}"
        return self.constant(float(number))

    def named(self, name: str, values: list[str]) -> list[str]:
        return list(map(self.evaluated, values))

    def sum(self, terms: list[str]) -> str:
        """Not `Sum`, whose order is the runtime's choice."""
        return reduce(lambda a, b: self("Add", a, b), map(self.evaluated, terms or ["0"]))

    def greatest(self, values: list[str]) -> str:
        return self("Max", *map(self.evaluated, values))

    def exp(self, exponent: str) -> str:
        """One number at a time, for which ONNX Runtime calls the C library as `predict` does.

        On a vector, its last bit depends on a row's place in the batch.
        """
        body, one = self.inner(), next(self.names)
        each = body.finished([port(one, DOUBLE, [])], [port(body("Exp", one), DOUBLE, [])])
        padded = self("Concat", exponent, [0.0], axis=0)  # It cannot scan an empty batch.
        return self("Slice", self("Scan", padded, body=each, num_scan_inputs=1), [0], [-1])

    def choice(self, test: str, passed: str, failed: str) -> str:
        return self("Where", self.evaluated(test), passed, failed)

    def first_greatest(self, scores: list[str], labels: list[str]) -> str:
        best, label = self.evaluated(scores[0]), labels[0]
        for score, rival in zip(map(self.evaluated, scores[1:]), labels[1:], strict=True):
            label = self("Where", self("Greater", score, best), rival, label)
            best = self("Max", best, score)
        return label
