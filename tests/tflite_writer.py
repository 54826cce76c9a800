# SPDX-License-Identifier: MIT
"""Write .tflite models, on LiteRT's own schema.

graph = Graph()
y = graph.op("ADD", [graph.input(a), constant(b)], Tensor(np.float32), fusedActivationFunction=1)
graph.outputs += y
model = serialize(graph)
"""

from dataclasses import dataclass, field

import flatbuffers
import ml_dtypes
import numpy as np
from ai_edge_litert import schema_py_generated as schema

# The options tables whose names do not follow from the operator's.
OPTIONS = {
    "AVERAGE_POOL_2D": "Pool2D",
    "MAX_POOL_2D": "Pool2D",
    "L2_POOL_2D": "Pool2D",
    "L2_NORMALIZATION": "L2Norm",
    "CONV_3D_TRANSPOSE": "Conv3D",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNN",
    "MEAN": "Reducer",
    "SUM": "Reducer",
    **{f"REDUCE_{kind}": "Reducer" for kind in ("PROD", "MAX", "MIN", "ANY", "ALL")},
}
_TABLES = {name.lower(): name for name in dir(schema) if name.endswith("Options")}


@dataclass(frozen=True)
class Quant:
    """One scale and zero point, or a list of each along an axis."""

    scale: object
    zero_point: object = 0
    axis: int = 0


@dataclass(eq=False)
class Tensor:
    """`dtype` is NumPy's, or a TensorType's name. LiteRT infers the shapes of results."""

    dtype: object
    shape: tuple = ()
    quant: Quant | None = None
    data: np.ndarray | None = None
    variable: bool = False
    sparsity: object = None
    name: str = ""

    def __str__(self):
        text = f"{self.type_name.lower()}{[int(size) for size in self.shape]}"
        if self.data is not None and self.data.size <= 8 and self.data.dtype.kind == "i":
            text += f"={self.data.tolist()}"
        return text

    @property
    def type_name(self):
        return self.dtype if isinstance(self.dtype, str) else np.dtype(self.dtype).name.upper()


def constant(data, dtype=None, quant=None):
    data = np.asarray(data, dtype)
    return Tensor(data.dtype, data.shape, quant, data)


def ints(numbers):
    return constant(numbers, np.int32)


@dataclass
class Graph:
    """A subgraph. `feeds` holds an array for each input."""

    inputs: list = field(default_factory=list)
    feeds: list = field(default_factory=list)
    operators: list = field(default_factory=list)
    outputs: list = field(default_factory=list)

    def input(self, data, quant=None, name=""):
        data = np.asarray(data)
        self.inputs.append(Tensor(data.dtype, data.shape, quant, name=name))
        self.feeds.append(data)
        return self.inputs[-1]

    def op(self, name, inputs, outputs, /, *, custom=None, intermediates=(), **options):
        """Add an operator, a custom one if `custom` holds its options, and return `outputs`."""
        listed = outputs if isinstance(outputs, list) else [outputs]
        self.operators.append((name, list(inputs), list(listed), intermediates, custom, options))
        return outputs

    def describe(self, output):
        """The operator that writes a tensor, for the message of a failed test."""
        for name, inputs, outputs, _, _, options in self.operators:
            if output in outputs:
                return f"{name} {options} on {', '.join(map(str, inputs))}"
        return str(output)


def _set_options(operator, name, options):
    table = _TABLES[OPTIONS.get(name, name.replace("_", "")).lower() + "options"]
    packed = getattr(schema, table + "T")(**options)
    if hasattr(schema.BuiltinOptions, table):
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, table)
        operator.builtinOptions = packed
    else:
        operator.builtinOptions2Type = getattr(schema.BuiltinOptions2, table)
        operator.builtinOptions2 = packed


def _stored_bytes(tensor):
    data = tensor.data.ravel()
    bits = {"INT4": 4, "INT2": 2}.get(tensor.type_name)
    if bits:
        fields = np.unpackbits(data.view(np.uint8)[:, None], axis=1, count=bits, bitorder="little")
        return np.packbits(fields, bitorder="little")
    return np.ascontiguousarray(data).view(np.uint8)


def _pack_tensor(model, tensor, name):
    packed = schema.TensorT(
        shape=np.array(tensor.shape, np.int32),
        type=getattr(schema.TensorType, tensor.type_name),
        name=tensor.name or name,
        isVariable=tensor.variable,
        sparsity=tensor.sparsity,
    )
    if tensor.data is not None:
        packed.buffer = len(model.buffers)
        model.buffers.append(schema.BufferT(data=_stored_bytes(tensor)))
    if tensor.quant:
        scale = np.array(tensor.quant.scale, np.float32, ndmin=1)
        packed.quantization = schema.QuantizationParametersT(
            scale=scale,
            zeroPoint=np.broadcast_to(tensor.quant.zero_point, scale.shape).astype(np.int64),
            quantizedDimension=tensor.quant.axis,
        )
    return packed


def _pack_graph(model, graph, codes):
    packed = schema.SubGraphT(tensors=[], operators=[])
    places = {None: -1}

    def indices(tensors):
        for tensor in tensors:
            if tensor not in places:
                places[tensor] = len(packed.tensors)
                packed.tensors.append(_pack_tensor(model, tensor, f"t{places[tensor]}"))
        return [places[tensor] for tensor in tensors]

    packed.inputs = indices(graph.inputs)
    for name, inputs, outputs, intermediates, custom, options in graph.operators:
        operator = schema.OperatorT(
            opcodeIndex=codes.setdefault(name, len(codes)),
            inputs=indices(inputs),
            outputs=indices(outputs),
            intermediates=indices(intermediates) or None,
            customOptions=None if custom is None else np.frombuffer(custom, np.uint8),
        )
        if options:
            _set_options(operator, name, options)
        packed.operators.append(operator)
    packed.outputs = indices(graph.outputs)
    return packed


def to_schema(*graphs):
    """The model as the schema's objects. The first graph is the one that runs."""
    model, codes = schema.ModelT(version=3, buffers=[schema.BufferT()]), {}
    model.subgraphs = [_pack_graph(model, graph, codes) for graph in graphs]
    model.operatorCodes = []
    for name in codes:
        code = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
        custom = name if code == schema.BuiltinOperator.CUSTOM else None
        version = 2 if name == "BROADCAST_TO" else 1
        model.operatorCodes.append(schema.OperatorCodeT(min(code, 127), custom, version, code))
    return model


def to_bytes(model):
    builder = flatbuffers.Builder(1 << 16)
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def serialize(*graphs):
    return to_bytes(to_schema(*graphs))


def with_buffers_outside(model):
    """Serialize as the converter does past 2 GB, with the constants after the FlatBuffer."""
    held = [(buffer, buffer.data.tobytes()) for buffer in model.buffers if buffer.data is not None]
    for buffer, data in held:
        buffer.data, buffer.offset, buffer.size = None, 1, len(data)
    start, tail = -(-len(to_bytes(model)) // 16) * 16, b""
    for buffer, data in held:
        buffer.offset = start + len(tail)
        tail += data + bytes(-len(data) % 16)
    return to_bytes(model).ljust(start, b"\0") + tail


def sparse(dense, block, quant=None, index_type=np.int32):
    """A constant whose last dimension lists only the blocks of this length that are not 0."""
    rows = dense.reshape(-1, dense.shape[-1] // block, block)
    kept = rows.any(axis=2)
    name = np.dtype(index_type).name.capitalize() + "Vector"
    tag, vector = getattr(schema.SparseIndexVector, name), getattr(schema, name + "T")
    segments = np.concatenate([[0], kept.sum(axis=1).cumsum()])
    levels = [schema.DimensionMetadataT(denseSize=size) for size in dense.shape[:-1]]
    levels.append(
        schema.DimensionMetadataT(
            format=schema.DimensionType.SPARSE_CSR,
            arraySegmentsType=schema.SparseIndexVector.Int32Vector,
            arraySegments=schema.Int32VectorT(segments.astype(np.int32)),
            arrayIndicesType=tag,
            arrayIndices=vector(kept.nonzero()[1].astype(index_type)),
        )
    )
    if block > 1:
        levels.append(schema.DimensionMetadataT(denseSize=block))
    block_map = [dense.ndim - 1] if block > 1 else []
    layout = schema.SparsityParametersT(list(range(len(levels))), block_map, levels)
    return Tensor(dense.dtype, dense.shape, quant, rows[kept].ravel(), sparsity=layout)


BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
