"""How update rules run on the PyTorch backend.

A rule makes a new array in each operation, which can cost more than the arithmetic.
So it runs as a kernel that writes into the weight and its slots, where one is equal to it.
"""

from collections.abc import Callable

from modern_opt.core.keras_private import assigns_in_place
from modern_opt.core.types import Kernel, Tensor, Variable


def _momentum(w: Tensor, g: Tensor, slots: dict[str, Tensor], lr: Tensor, momentum: float, use_nesterov: bool) -> None:
    m = slots["momentum"].mul_(momentum).addcmul_(g, lr, value=-1)
    w.add_((momentum * m).addcmul_(g, lr, value=-1) if use_nesterov else m)


def _adadelta(w: Tensor, g: Tensor, slots: dict[str, Tensor], lr: Tensor, rho: float, epsilon: float) -> None:
    v, d = slots["accumulated_grad"], slots["accumulated_delta_var"]
    v.mul_(rho).addcmul_(g, g, value=1 - rho)
    u = (d + epsilon).sqrt_().mul_(g).div_((v + epsilon).sqrt_())
    d.mul_(rho).addcmul_(u, u, value=1 - rho)
    w.addcmul_(u, lr, value=-1)


def _adagrad(w: Tensor, g: Tensor, slots: dict[str, Tensor], lr: Tensor, epsilon: float) -> None:
    v = slots["accumulator"].addcmul_(g, g)
    w.addcdiv_(lr * g, v.sqrt().add_(epsilon), value=-1)


def _rmsprop(w: Tensor, g: Tensor, slots: dict[str, Tensor], lr: Tensor, rho: float, epsilon: float) -> None:
    v = slots["velocity"].mul_(rho).addcmul_(g, g, value=1 - rho)
    w.addcdiv_(lr * g, v.sqrt().add_(epsilon), value=-1)


def _adam(
    w: Tensor, g: Tensor, slots: dict[str, Tensor], lr: Tensor, beta1: float, beta2: float, epsilon: float
) -> None:
    m = slots["momentum"].lerp_(g, 1 - beta1)
    v = slots["velocity"].lerp_(g * g, 1 - beta2)
    w.addcdiv_(lr * m, v.sqrt().add_(epsilon), value=-1)


def _adamax(
    w: Tensor, g: Tensor, slots: dict[str, Tensor], lr: Tensor, beta1: float, beta2: float, epsilon: float
) -> None:
    m = slots["momentum"].lerp_(g, 1 - beta1)
    norm = slots["norm"].mul_(beta2).clamp_(min=g.abs())
    w.addcdiv_(lr * m, norm + epsilon, value=-1)


_KERNELS: dict[str, Callable[..., None]] = {
    "momentum": _momentum,
    "adadelta": _adadelta,
    "adagrad": _adagrad,
    "rmsprop": _rmsprop,
    "adam": _adam,
    "adamax": _adamax,
}


def accelerate(
    run_rule: Callable[..., None], find_kernel: Callable[[dict[str, Tensor]], Kernel | None]
) -> Callable[..., None]:
    """A faster equal of `run_rule(terms, variable, gradient, slots)`."""
    if not assigns_in_place():
        return run_rule

    def run(terms: dict[str, Tensor], variable: Variable, gradient: Tensor, slots: dict[str, Variable]) -> None:
        kernel = find_kernel(terms)
        if kernel is None:
            run_rule(terms, variable, gradient, slots)
            return
        arrays = {name: slot.value.detach() for name, slot in slots.items()}
        _KERNELS[kernel[0]](variable.value.detach(), gradient.detach(), arrays, **kernel[1])

    return run
