"""From a Python function on TensorFlow's tensors to a program."""

import sysconfig
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import tensorflow as tf
import tf_keras

import legacy_opt
from legacy_opt import tf_private
from legacy_opt.errors import first_line
from legacy_opt.files.containers.protobuf import Message
from legacy_opt.files.expressions.nodes import UntranslatableError
from legacy_opt.files.graphs import programs
from legacy_opt.files.graphs.flattening import Argument, Flattener
from legacy_opt.files.graphs.nodes import OperationError, Value, Variable, constant, parameter, unknown
from legacy_opt.files.graphs.programs import Program
from legacy_opt.files.graphs.protos import Function, Graph, dtype_of
from legacy_opt.files.graphs.signatures import Spec

Results = Mapping[str, Sequence[tf.Tensor | None]]
_OURS = (Path(legacy_opt.__file__).parent, Path(__file__).parents[1])
_LIBRARIES = (*_OURS, Path(tf.__file__).parent, Path(tf_keras.__file__).parent)


def spec_of(tensor: object) -> Spec:
    if not isinstance(tensor, tf.Tensor | tf.Variable) or tensor.shape.rank is None:
        raise UntranslatableError("takes or returns a ragged or a sparse tensor, or one of unknown rank")
    if dtype_of(tensor.dtype.as_datatype_enum) is None:
        raise UntranslatableError(f"takes or returns a tensor of the type {tensor.dtype.name}")
    mask = tf_private.mask_of(tensor)
    return Spec(tuple(tensor.shape), tensor.dtype.name, None if mask is None else spec_of(mask))


@contextmanager
def running_users_code() -> Iterator[None]:
    try:
        yield
    except UntranslatableError:
        raise
    except Exception as error:  # The user's code can raise anything.
        raise UntranslatableError(f"cannot be traced ({type(error).__name__}: {first_line(error)})") from error


def trace(
    function: Callable[..., Results], specs: Sequence[Spec], variables: Sequence[tf.Variable] = ()
) -> tuple[Program, dict[str, list[Spec | None]]]:
    """The program of `function`, and what it returns. It takes the tensors and then the variables' values.

    Its results have one more name, `assigned`, with the new value of each variable that changes.
    """
    returned: dict[str, list[Spec | None]] = {}

    @tf_private.without_autograph
    def traced(*tensors: tf.Tensor) -> list[tf.Tensor]:
        results = {
            name: [x if x is None else tf.convert_to_tensor(x) for x in found]
            for name, found in function(*tensors).items()
        }
        returned.update({name: [x if x is None else spec_of(x) for x in found] for name, found in results.items()})
        return [x for found in results.values() for x in found if x is not None]

    with running_users_code():
        graph = tf.function(traced).get_concrete_function(*(tf.TensorSpec(s.shape, s.dtype) for s in specs)).graph
    with naming_the_line(graph):
        outputs, assigned = flatten(graph, graph.inputs[: len(specs)], graph.outputs, graph.control_outputs, variables)
        values = iter(outputs)
        results = {name: [next(values) if spec else None for spec in found] for name, found in returned.items()}
        return programs.write(results | {"assigned": assigned}), returned


def flatten(
    graph: tf.Graph,
    inputs: Sequence[tf.Tensor],
    outputs: Sequence[tf.Tensor],
    effects: Sequence[tf.Operation],
    variables: Sequence[tf.Variable],
    *,
    keeps_gradients: bool = True,
) -> tuple[list[Value], list[Value | None]]:
    """The nodes of `outputs`, and those of the variables that change. The graph is read as a SavedModel's would be."""
    first = [parameter(len(inputs) + place) for place in range(len(variables))]
    handles = {id(variable.handle): Variable(value) for variable, value in zip(variables, first, strict=True)}
    arguments: dict[str, Argument] = {tensor.op.name: parameter(place) for place, tensor in enumerate(inputs)}
    arguments |= {inner.op.name: handles.get(id(outer)) or _captured(outer) for outer, inner in graph.captures}
    stored = Graph(Message("GraphDef", graph.as_graph_def(add_shapes=True).SerializeToString()))
    function = Function(stored.operations, list(arguments), [x.name for x in outputs], [op.name for op in effects])
    results = Flattener(stored, keeps_gradients=keeps_gradients).call(function, list(arguments.values()))
    last = [handles[id(variable.handle)].value for variable in variables]
    values = [result.value if isinstance(result, Variable) else result for result in results]
    return values, [None if new == old else new for old, new in zip(first, last, strict=True)]


def _captured(tensor: tf.Tensor) -> Argument:
    if tensor.dtype == tf.resource:
        return Variable(unknown("reads a variable that is no weight, such as a `K.variable` or an RNN's state"))
    if tf.is_symbolic_tensor(tensor) or dtype_of(tensor.dtype.as_datatype_enum) is None:
        return unknown("uses text, or a tensor from outside its call")
    return constant(tensor.numpy())


@contextmanager
def naming_the_line(graph: tf.Graph) -> Iterator[None]:
    try:
        yield
    except OperationError as error:
        frames = graph.get_operation_by_name(error.where).traceback if error.where else None
        raise UntranslatableError(f"{error}{_users_line(list(frames or ()))}") from error


def _users_line(frames: Sequence[traceback.FrameSummary]) -> str:
    """The innermost frame of a file that belongs to no library."""
    standard = Path(sysconfig.get_path("stdlib"))
    for frame in reversed(frames):
        path = Path(frame.filename)
        is_standard = path.is_relative_to(standard) and "site-packages" not in path.parts
        if path.is_file() and not (is_standard or any(map(path.is_relative_to, _LIBRARIES))):
            return f", at {path.name}:{frame.lineno}"
    return ""
