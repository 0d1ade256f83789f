"""Inner loops in LLVM's vector types, which are the same on every processor. Numba has none."""

from collections.abc import Callable, Sequence
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

INT32 = ir.IntType(32)


class Code:
    """What a loop is written with. Arrays are contiguous; positions count items of `kind`."""

    def __init__(self, builder: Any) -> None:
        self.do = builder

    def load(self, array: Any, kind: Any, position: Any) -> Any:
        return self.do.load(self._address(array, kind, position), align=1)

    def store(self, value: Any, array: Any, position: int) -> None:
        self.do.store(value, self._address(array, value.type, INT32(position)), align=1)

    def pick(self, vector: Any, lanes: Sequence[int]) -> Any:
        return self.do.shuffle_vector(vector, vector, ir.VectorType(INT32, len(lanes))(list(lanes)))

    def add_neighbours(self, vector: Any) -> Any:
        """Half as many lanes. On products of int16, x86 does both steps in one instruction."""
        return self.do.add(*(self.pick(vector, range(n, vector.type.count, 2)) for n in (0, 1)))

    def variable(self, value: Any) -> Any:
        return cgutils.alloca_once_value(self.do, value)

    def size(self, array: Any, axis: int) -> Any:
        return self.do.extract_value(array.shape, axis)

    def loop(self, count: Any) -> Any:
        return cgutils.for_range(self.do, count)

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        kind = ir.FunctionType(result, [argument.type for argument in arguments])
        return self.do.call(cgutils.get_or_insert_function(self.do.module, kind, name), arguments)

    def _address(self, array: Any, kind: Any, position: Any) -> Any:
        return self.do.gep(self.do.bitcast(array.data, kind.as_pointer()), [position])


def in_lanes(write: Callable[[Code, Any, Any, Any], None]) -> Any:
    """Turn code that writes a loop into a function of three arrays, for Numba code to call."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        write(Code(builder), *(context.make_array(k)(context, builder, v) for k, v in pairs))
        return context.get_dummy_value()

    def typed(_: Any, first: Any, second: Any, result: Any) -> Any:
        arrays = first, second, result
        return (numba.void(*arrays), emit) if all(a.layout == "C" for a in arrays) else None

    return intrinsic(typed)
