"""Describes each operator's tensors as the operands of a product. Only a tensor that no pitch describes is copied."""

import math
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .. import _native
from . import _checks

_VECTOR_BYTES = 16


class Job(NamedTuple):
    product: _native.Product
    rows: int
    operands: dict[str, Tensor]
    shape: tuple[int, ...]
    dtype: torch.dtype


class _Storage(NamedTuple):
    column_major: bool
    pitch: int | None
    """None if it is packed, so that the description does not depend on the number of rows."""
    batch_stride: int | None
    alignment: int


def _storage(tensor: Tensor) -> _Storage | None:
    """How a matrix, or a batch of them, is stored, if it is by rows or by columns that do not overlap."""
    for column_major, matrix in ((False, tensor), (True, tensor.mT)):
        lines, length = matrix.shape[-2:]
        pitch = matrix.stride(-2) if lines > 1 else length
        batch_stride = matrix.stride(0) if matrix.dim() == 3 and len(matrix) > 1 else None
        is_contiguous = length <= 1 or matrix.stride(-1) == 1
        if is_contiguous and pitch >= length and (batch_stride is None or batch_stride >= lines * pitch):
            alignment = math.gcd(tensor.data_ptr(), _VECTOR_BYTES)
            return _Storage(column_major, None if pitch == length else pitch, batch_stride, alignment)
    return None


def _by_columns(matrix: Tensor) -> Tensor:
    return _packed(matrix.mT).mT


def _packed(tensor: Tensor) -> Tensor:
    """Contiguous and aligned."""
    tensor = tensor.resolve_neg().contiguous()
    return tensor.clone() if tensor.data_ptr() % _VECTOR_BYTES else tensor


def as_rows(tensor: Tensor) -> Tensor:
    """With all leading axes as one."""
    return tensor.reshape(math.prod(tensor.shape[:-1]), tensor.shape[-1])


def _job(a: Tensor, b: Tensor, others: dict[str, Tensor], shape: _checks.Shape, dtype: torch.dtype, **kind: Any) -> Job:
    a = as_rows(a).resolve_neg()
    a = a if _storage(a) else _packed(a)
    b = b.resolve_neg() if _storage(b) else _by_columns(b)
    product = _native.Product(
        columns=b.shape[-1],
        depth=b.shape[-2],
        input=str(a.dtype),
        output=str(dtype),
        a=_storage(a),
        b=_storage(b),
        bias="bias" in others,
        **kind,
    )
    return Job(product, len(a), {"a": a, "b": b, **others}, shape, dtype)


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Job:
    shape = _checks.linear(x, weight, bias)
    return _job(x, weight.mT, {} if bias is None else {"bias": _packed(bias)}, shape, x.dtype)


def gated_linear(x: Tensor, gate: Tensor, up: Tensor) -> Job:
    shape = _checks.gated_linear(x, gate, up)
    # The kernel reads both weights in one way.
    if _storage(gate) is None or _storage(gate) != _storage(up):
        gate = _packed(gate)
        up = _packed(up)
    return _job(x, gate.mT, {"up": up.resolve_neg()}, shape, x.dtype, gated=True)


def grouped_mm(a: Tensor, b: Tensor, offs: Tensor) -> Job:
    shape = _checks.grouped_mm(a, b, offs)
    return _job(a, b, {"offsets": _packed(offs)}, shape, a.dtype, groups=len(b))


def scaled_mm(a: Tensor, b: Tensor, scale_a: Tensor, scale_b: Tensor, *rest: Any) -> Job:
    """`rest` is the bias if there is one, the result's type, and whether accumulation may be fast."""
    *biases, dtype, fast_accumulation = rest
    shape = _checks.scaled_mm(a, b, scale_a, scale_b, biases[0] if biases else None, dtype)
    scales = _checks.scales(a, b, scale_a, scale_b)
    if scales == "block":
        others = {"scale_a": _by_columns(as_rows(scale_a)), "scale_b": _by_columns(scale_b)}
    else:
        others = {"scale_a": _packed(scale_a), "scale_b": _packed(scale_b)}
    if biases:
        others["bias"] = _packed(biases[0])
    return _job(a, b, others, shape, dtype, scales=scales, fast_accumulation=fast_accumulation)
