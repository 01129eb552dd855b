"""Hand a named tuple from one compiled function to another as an address.

numba passes a tuple as all of its words, seven for each array, and compiling a call takes time in
proportion. A reference is one word, and has the same attributes.
"""

from functools import cache
from typing import Any, TypeVar

T = TypeVar("T", bound=tuple[Any, ...])


def by_reference(value: T) -> T:
    """In a kernel, the tuple as a reference, which lasts until the calling function returns."""
    return value


@cache
def register_references() -> None:
    """Teach numba `by_reference`, before it compiles a kernel that uses that."""
    from numba.core.cgutils import alloca_once_value, gep_inbounds
    from numba.core.types import BaseNamedTuple, CPointer
    from numba.core.typing.templates import AttributeTemplate, infer_getattr
    from numba.extending import lower_builtin, lower_getattr_generic, type_callable

    class Attributes(AttributeTemplate):  # type: ignore[misc]
        key = CPointer

        def generic_resolve(self, reference: Any, name: str) -> Any:
            fields = getattr(reference.dtype, "fields", ())
            return reference.dtype[fields.index(name)] if name in fields else None

    def store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        data = context.get_value_as_data(builder, signature.args[0], values[0])
        return alloca_once_value(builder, data)

    def load(context: Any, builder: Any, reference: Any, address: Any, name: str) -> Any:
        place = reference.dtype.fields.index(name)
        field = gep_inbounds(builder, address, 0, place)
        return context.unpack_value(builder, reference.dtype[place], field)

    type_callable(by_reference)(lambda _: lambda value: CPointer(value))
    lower_builtin(by_reference, BaseNamedTuple)(store)
    infer_getattr(Attributes)
    lower_getattr_generic(CPointer)(load)
