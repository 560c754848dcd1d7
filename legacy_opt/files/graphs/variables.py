"""The operations on variables, as operations on their values. Each takes its handles as `Variable`s."""

from collections.abc import Callable

from legacy_opt.files.graphs.nodes import Value, Variable, constant, make


def _one_like(x: Value) -> Value:
    return make("OnesLike", x)


def _assign(variable: Variable, value: Value) -> None:
    variable.value = value


def with_gradient_of(old: Value, new: Value) -> Value:
    """A gradient ends at the variable that was read, and does not reach what had been assigned to it."""
    return make("AddV2", make("StopGradient", new), make("Sub", old, make("StopGradient", old)))


def _by(op: str) -> Callable[[Variable, Value], None]:
    return lambda variable, value: _assign(variable, make(op, variable.value, value))


def _scatter(op: str, *, negated: bool = False) -> Callable[[Variable, Value, Value], None]:
    def scatter(variable: Variable, rows: Value, values: Value) -> None:
        places = make("ExpandDims", rows, constant(-1, "int32"))
        variable.value = make(op, variable.value, places, make("Neg", values) if negated else values)

    return scatter


def _gather(variable: Variable, indices: Value, batch_dims: int = 0) -> Value:
    return make("GatherV2", variable.value, indices, constant(batch_dims, "int32"), batch_dims=batch_dims)


def _descend(variable: Variable, rate: Value, gradient: Value) -> None:
    variable.value = make("Sub", variable.value, make("Mul", rate, gradient))


def _momentum(
    variable: Variable, velocity: Variable, rate: Value, gradient: Value, momentum: Value, use_nesterov: bool = False
) -> None:
    def advanced() -> Value:
        return make("Sub", make("Mul", velocity.value, momentum), make("Mul", rate, gradient))

    velocity.value = advanced()
    variable.value = make("AddV2", variable.value, advanced() if use_nesterov else velocity.value)


def _adam(variable: Variable, m: Variable, v: Variable, *terms: Value, use_nesterov: bool = False) -> None:
    power_1, power_2, rate, beta_1, beta_2, epsilon, gradient = terms

    def rest(share: Value) -> Value:
        return make("Sub", _one_like(share), share)

    def average(old: Value, new: Value, beta: Value) -> Value:
        return make("AddV2", old, make("Mul", make("Sub", new, old), rest(beta)))

    m.value, v.value = average(m.value, gradient, beta_1), average(v.value, make("Square", gradient), beta_2)
    size = make("RealDiv", make("Mul", rate, make("Sqrt", rest(power_2))), rest(power_1))
    direction = average(m.value, gradient, beta_1) if use_nesterov else m.value
    _descend(variable, size, make("RealDiv", direction, make("AddV2", make("Sqrt", v.value), epsilon)))


OPERATIONS: dict[str, tuple[int, Callable[..., Value | None]]] = {
    "AssignAddVariableOp": (1, _by("AddV2")),
    "AssignSubVariableOp": (1, _by("Sub")),
    "AssignVariableOp": (1, _assign),
    "ReadVariableOp": (1, lambda variable: variable.value),
    "ResourceApplyAdam": (3, _adam),
    "ResourceApplyGradientDescent": (1, _descend),
    "ResourceApplyKerasMomentum": (2, _momentum),
    "ResourceGather": (1, _gather),
    "ResourceScatterAdd": (1, _scatter("TensorScatterAdd")),
    "ResourceScatterSub": (1, _scatter("TensorScatterAdd", negated=True)),
    "ResourceScatterUpdate": (1, _scatter("TensorScatterUpdate")),
    "VariableShape": (1, lambda variable, out_type="int32": make("Shape", variable.value, out_type=out_type)),
}
"""Each with the number of handles that its inputs start with."""
ATTRIBUTES = ("batch_dims", "out_type", "use_nesterov")
