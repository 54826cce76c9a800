# SPDX-License-Identifier: MIT
"""Run a .tflite model several times in one context: in LiteRT, and in libnnaccel itself.

`runs` is a list with the inputs of each run, and the result a list with the outputs of each.
"""

import ctypes
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from harness import BUILD


def _content(model):
    return model.read_bytes() if isinstance(model, Path) else model


def interpreter(model, shapes=(), resolver=OpResolverType.BUILTIN_REF):
    """LiteRT's reference kernels; XNNPACK for the one operator that only it has."""
    content = _content(model)
    if b"Convolution2DTransposeBias" in content:
        resolver = OpResolverType.AUTO
    litert = Interpreter(model_content=content, experimental_op_resolver_type=resolver)
    for detail, shape in zip(litert.get_input_details(), shapes, strict=False):
        if tuple(detail["shape"]) != shape:
            litert.resize_tensor_input(detail["index"], shape)
    litert.allocate_tensors()
    return litert


def run_litert(model, runs, **options):
    """A complex output comes back as nnaccel gives it, with a last dimension of 2."""
    litert, results = interpreter(model, [x.shape for x in runs[0]], **options), []
    for inputs in runs:
        for detail, value in zip(litert.get_input_details(), inputs, strict=True):
            litert.set_tensor(detail["index"], value)
        litert.invoke()
        outputs = [litert.get_tensor(detail["index"]) for detail in litert.get_output_details()]
        results.append(
            [np.stack([y.real, y.imag], -1) if np.iscomplexobj(y) else y for y in outputs]
        )
    return results


class CompileOptions(ctypes.Structure):
    _fields_ = [("size", ctypes.c_size_t), ("backends", ctypes.c_char_p)]


def run_library(model, runs, like, backends):
    """The outputs have the types and shapes of `like`. A run of None resets the state."""
    lib = ctypes.CDLL(str(BUILD / "lib/libnnaccel.so"))
    lib.nna_error.restype = ctypes.c_char_p
    lib.nna_context_input.restype = lib.nna_context_output.restype = ctypes.c_void_p
    runtime, graph, compiled, context = (ctypes.c_void_p() for _ in range(4))
    options = CompileOptions(ctypes.sizeof(CompileOptions), backends.encode())
    content, results = _content(model), []

    def check(status):
        assert status == 0, lib.nna_error().decode()

    def transfer(function, tensor, array):
        memory = ctypes.c_void_p(array.ctypes.data)
        check(function(ctypes.c_void_p(tensor), memory, ctypes.c_size_t(array.nbytes)))

    try:
        check(lib.nna_runtime_create(None, ctypes.byref(runtime)))
        size = ctypes.c_size_t(len(content))
        check(lib.nna_import_memory(content, size, 0, None, ctypes.byref(graph)))
        check(lib.nna_compile(runtime, graph, ctypes.byref(options), ctypes.byref(compiled)))
        check(lib.nna_context_create(compiled, ctypes.byref(context)))
        for inputs in runs:
            if inputs is None:
                check(lib.nna_context_reset_state(context))
                continue
            for i, x in enumerate(inputs):
                transfer(lib.nna_tensor_write, lib.nna_context_input(context, i), x.copy())
            check(lib.nna_context_run(context))
            results.append([np.empty(y.shape, y.dtype) for y in like])
            for i, y in enumerate(results[-1]):
                transfer(lib.nna_tensor_read, lib.nna_context_output(context, i), y)
    finally:
        lib.nna_context_destroy(context)
        lib.nna_model_release(compiled)
        lib.nna_graph_release(graph)
        lib.nna_runtime_release(runtime)
    return results
