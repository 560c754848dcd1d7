"""How update rules run on the PyTorch backend.

A rule makes a new array in each operation. For the cheapest rules, that costs more than
the arithmetic. So they run as kernels that write into the weight and its slots.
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


_KERNELS: dict[str, Callable[..., None]] = {"momentum": _momentum, "adadelta": _adadelta}


def accelerate(
    run_rule: Callable[..., None], find_kernel: Callable[[dict[str, Tensor]], Kernel | None]
) -> Callable[..., None]:
    """A faster equal of `run_rule(terms, variable, gradient, slots)`."""
    if not assigns_in_place():
        return run_rule

    def run(terms: dict[str, Tensor], variable: Variable, gradient: Tensor, slots: dict[str, Variable]) -> None:
        kernel = find_kernel(terms)
        if kernel is None or kernel[0] not in _KERNELS:
            run_rule(terms, variable, gradient, slots)
            return
        arrays = {name: slot.value.detach() for name, slot in slots.items()}
        _KERNELS[kernel[0]](variable.value.detach(), gradient.detach(), arrays, **kernel[1])

    return run
