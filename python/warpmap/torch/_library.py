"""Registers `torch.ops.warpmap`: each operator's kernel, its shape for tracing, and its gradient."""

from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch import Tensor

from .._errors import Error
from . import _checks, _products
from ._launch import run

# The registrations last as long as this object.
_LIBRARY = torch.library.Library("warpmap", "DEF")


def linear(x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return run(_products.linear, (x, weight) if bias is None else (x, weight, bias))


def gated_linear(x: Tensor, gate: Tensor, up: Tensor) -> Tensor:
    return run(_products.gated_linear, (x, gate, up))


def grouped_mm(a: Tensor, b: Tensor, offs: Tensor) -> Tensor:
    return run(_products.grouped_mm, (a, b, offs))


def scaled_mm(
    a: Tensor,
    b: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None = None,
    dtype: torch.dtype | None = None,
    fast: bool = False,
) -> Tensor:
    tensors = (a, b, scale_a, scale_b) if bias is None else (a, b, scale_a, scale_b, bias)
    return run(_products.scaled_mm, tensors, dtype or torch.bfloat16, fast)


def _fake(check: Callable[..., _checks.Shape]) -> Callable[..., Tensor]:
    return lambda first, *others: first.new_empty(check(first, *others))


def _fake_scaled_mm(
    a: Tensor,
    b: Tensor,
    scale_a: Tensor,
    scale_b: Tensor,
    bias: Tensor | None = None,
    dtype: torch.dtype | None = None,
    fast: bool = False,
) -> Tensor:
    dtype = dtype or torch.bfloat16
    return a.new_empty(_checks.scaled_mm(a, b, scale_a, scale_b, bias, dtype), dtype=dtype)


def _input_gradient(grad: Tensor, weight: Tensor) -> Any:
    return torch.ops.warpmap.linear(grad, weight.mT, None)


def _weight_gradient(grad: Tensor, x: Tensor) -> Any:
    return torch.ops.warpmap.linear(_products.as_rows(grad).mT, _products.as_rows(x).mT, None)


def _linear_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    x, weight, bias = ctx.saved_tensors
    needed = ctx.needs_input_grad
    return (
        _input_gradient(grad, weight) if needed[0] else None,
        _weight_gradient(grad, x) if needed[1] else None,
        _products.as_rows(grad).sum(0) if bias is not None and needed[2] else None,
    )


def _gated_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    """The fused kernel keeps neither product, so both are computed again."""
    x, gate, up = ctx.saved_tensors
    needed = ctx.needs_input_grad
    gate_sums = torch.ops.warpmap.linear(x, gate, None).float()
    up_sums = torch.ops.warpmap.linear(x, up, None).float()
    sigmoid = gate_sums.sigmoid()
    gate_grad = (grad * up_sums * sigmoid * (1 + gate_sums * (1 - sigmoid))).to(x.dtype)
    up_grad = (grad * gate_sums * sigmoid).to(x.dtype)
    return (
        _input_gradient(gate_grad, gate) + _input_gradient(up_grad, up) if needed[0] else None,
        _weight_gradient(gate_grad, x) if needed[1] else None,
        _weight_gradient(up_grad, x) if needed[2] else None,
    )


def _save_inputs(ctx: Any, inputs: tuple[Tensor | None, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _register(
    kernel: Callable[..., Tensor], arguments: str, fake: Callable[..., Tensor], backward: Callable[..., Any] | None
) -> None:
    name = kernel.__name__

    def refuse(ctx: Any, grad: Tensor) -> NoReturn:
        raise Error(f"warpmap.torch.{name} has no gradient; call it under `torch.no_grad()`, or detach its inputs")

    _LIBRARY.define(f"{name}({arguments}) -> Tensor", tags=(torch.Tag.pt2_compliant_tag,))
    _LIBRARY.impl(name, kernel, "CompositeExplicitAutograd")
    torch.library.register_fake(f"warpmap::{name}", fake, lib=_LIBRARY)
    save = _save_inputs if backward else None
    torch.library.register_autograd(f"warpmap::{name}", backward or refuse, setup_context=save, lib=_LIBRARY)


_register(linear, "Tensor x, Tensor weight, Tensor? bias=None", _fake(_checks.linear), _linear_backward)
_register(gated_linear, "Tensor x, Tensor gate, Tensor up", _fake(_checks.gated_linear), _gated_backward)
_register(grouped_mm, "Tensor a, Tensor b, Tensor offs", _fake(_checks.grouped_mm), None)
_register(
    scaled_mm,
    "Tensor a, Tensor b, Tensor scale_a, Tensor scale_b, Tensor? bias=None, "
    "ScalarType? out_dtype=None, bool use_fast_accum=False",
    _fake_scaled_mm,
    None,
)
