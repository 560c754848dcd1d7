"""Every use of a private TensorFlow or tf_keras name.

The protected methods that OptimizerV2 documents for its subclasses
(`_resource_apply_dense`, `_set_hyper` and the like) do not count as private.
"""

import functools
import importlib
import importlib.util
import inspect
import json
import random
import traceback
from collections import ChainMap
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from types import ModuleType
from typing import Any, TypeVar
from unittest import mock

import tensorflow as tf
import tf_keras
from tensorflow.python import pywrap_tfe
from tensorflow.python.eager import context, core, execute
from tensorflow.python.eager.polymorphic_function import eager_function_run
from tensorflow.python.framework import auto_control_deps_utils, op_def_registry
from tensorflow.python.ops import (
    control_flow_util_v2,
    gen_random_ops,
    handle_data_util,
    nn_ops,
    op_selector,
    resource_variable_ops,
)
from tf_keras.src import backend as keras_backend
from tf_keras.src.engine import base_layer, base_layer_utils, base_layer_v1, functional, training_v1
from tf_keras.src.layers.core import tf_op_layer
from tf_keras.src.optimizers import optimizer_v1
from tf_keras.src.saving import object_registration
from tf_keras.src.utils import version_utils

Function = TypeVar("Function", bound=Callable[..., Any])

V1Optimizer: Any = optimizer_v1.Optimizer

TFOptimizer: Any = optimizer_v1.TFOptimizer
backend: Any = keras_backend
"""All of `K`. The public module leaves out `get_session` and others."""

LAYER_BASES = base_layer.Layer, base_layer_v1.Layer
"""The second takes the place of the first in graph mode."""

GRAPH_LAYERS = {
    "AddLoss": base_layer.AddLoss,
    "AddMetric": base_layer.AddMetric,
    "TensorFlowOpLayer": base_layer.TensorFlowOpLayer,
    "TFOpLambda": tf_op_layer.TFOpLambda,
    "SlicingOpLambda": tf_op_layer.SlicingOpLambda,
    "InstanceProperty": tf_op_layer.InstanceProperty,
    "InstanceMethod": tf_op_layer.InstanceMethod,
}


def internal_module(name: str) -> ModuleType:
    """A module of `tf_keras.src`, which has names that old code took from deep paths."""
    return importlib.import_module(f"tf_keras.src.{name}")


def has_internal_module(name: str) -> bool:
    parent = name.rpartition(".")[0]
    is_in_a_package = not parent or (has_internal_module(parent) and hasattr(internal_module(parent), "__path__"))
    return is_in_a_package and importlib.util.find_spec(f"tf_keras.src.{name}") is not None


GraphModel = internal_module("engine.training_v1").Model
"""The base of all models in graph mode."""


def without_autograph(function: Function) -> Function:
    """The public decorator hides the signature, from which Keras learns what to pass."""
    function.autograph_info__ = None  # type: ignore[attr-defined]
    return function


def with_autograph(function: Function) -> Function:
    """An `if` on a tensor becomes a branch, as it did in `fit`."""
    return tf.__internal__.autograph.tf_convert(function, tf.__internal__.autograph.control_status_ctx())


def inputs_by_name(op: str, inputs: Sequence[tf.Tensor]) -> dict[str, object]:
    """The arguments of `tf.raw_ops`. An operation takes at most one list, which comes first."""
    declared = op_def_registry.get(op).input_arg
    count = len(inputs) - len(declared) + 1
    values = [list(inputs[:count]) if declared[0].number_attr else inputs[0], *inputs[count:]]
    return dict(zip(inspect.signature(getattr(tf.raw_ops, op)).parameters, values, strict=False))


@contextmanager
def replacing_noise(
    is_replaced: Callable[[], bool], draw: Callable[[str, tf.Tensor, tf.DType], tf.Tensor]
) -> Iterator[None]:
    """Inside, and where `is_replaced()`, dropout drops nothing and `draw(op, shape, dtype)` gives the noise."""

    def drawing(op: str, original: Callable[..., tf.Tensor]) -> Callable[..., tf.Tensor]:
        def call(shape: tf.Tensor, dtype: tf.DType, *args: object, **kwargs: object) -> tf.Tensor:
            return draw(op, shape, dtype) if is_replaced() else original(shape, dtype, *args, **kwargs)

        return without_autograph(call)

    def dropout(x: tf.Tensor, *args: object, **kwargs: object) -> tf.Tensor:
        return tf.identity(x) if is_replaced() else original_dropout(x, *args, **kwargs)

    original_dropout = nn_ops._dropout
    names = {
        "random_standard_normal": "RandomStandardNormal",
        "random_uniform": "RandomUniform",
        "truncated_normal": "TruncatedNormal",
    }
    draws: dict[str, Any] = {name: drawing(op, getattr(gen_random_ops, name)) for name, op in names.items()}
    with mock.patch.object(nn_ops, "_dropout", dropout), mock.patch.multiple(gen_random_ops, **draws):
        yield


@contextmanager
def comparing_tensors(*, by_value: bool) -> Iterator[None]:
    """Inside, `==` and `!=` compare the values of tensors, or else ask whether they are one object."""
    before, tf.Tensor._USE_EQUALITY = tf.Tensor._USE_EQUALITY, by_value
    try:
        yield
    finally:
        tf.Tensor._USE_EQUALITY = before


def current_call() -> base_layer_utils.CallContext:
    """The innermost call of a layer: whether there is one, its `layer`, its `training`, and whether it is `frozen`."""
    return base_layer_utils.call_context()


def phase_of_this_call() -> AbstractContextManager[None]:
    """Inside, `K.learning_phase()` is the `training` of the current call, if Python knows that."""
    training = current_call().training
    is_known = isinstance(training, bool) and tf.compat.v1.executing_eagerly_outside_functions()
    return keras_backend.deprecated_internal_learning_phase_scope(int(training)) if is_known else nullcontext()


def take_inputs_as_given(model: tf_keras.Model) -> None:
    """It no longer casts them, nor adds or removes an axis."""
    model._conform_to_reference_input = lambda tensor, ref_input: tensor


def inferring() -> AbstractContextManager[None]:
    """Inside, a layer that is not told its phase does not train."""
    call = current_call()
    return call.enter(call.layer, call.inputs, call.build_graph, {"training": False}, call.saving)


def looping_with(rnn: Callable[..., object]) -> AbstractContextManager[object]:
    """Inside, recurrent layers take `rnn` for `K.rnn`."""
    return mock.patch.object(keras_backend, "rnn", rnn)


@contextmanager
def differentiable_loops() -> Iterator[None]:
    """Loops and branches keep what their gradients need, as a session cannot add that later."""
    before = control_flow_util_v2._EXPERIMENTAL_OUTPUT_ALL_INTERMEDIATES_OVERRIDE
    tf.compat.v1.experimental.output_all_intermediates(True)
    try:
        yield
    finally:
        tf.compat.v1.experimental.output_all_intermediates(before)


def creation_rank(op: tf.Operation) -> int:
    return int(op._id)


def resources_used(op: tf.Operation) -> tuple[Sequence[tf.Tensor], Sequence[tf.Tensor]]:
    """The handles that `op` only reads, and those that it may write."""
    if not any(tensor.dtype == tf.resource for tensor in op.inputs):
        return (), ()
    return auto_control_deps_utils.get_read_write_resource_inputs(op)


def copy_operation(op: tf.Operation, inputs: Sequence[tf.Tensor]) -> tf.Operation:
    dtypes = [tensor.dtype for tensor in op.outputs]
    name = op.name.rpartition("/")[2]
    copy = op.graph._create_op_internal(op.type, list(inputs), dtypes, name=name, attrs=dict(op.node_def.attr))
    for old, new in zip(op.outputs, copy.outputs, strict=True):
        new.set_shape(old.shape)
        handle_data_util.copy_handle_data(old, new)
    return copy


class _OldStyleVariable(resource_variable_ops.BaseResourceVariable):
    """Hashes by identity and allows `v *= x`, as variables did in a TF1 graph."""

    __hash__ = object.__hash__

    def __eq__(self, other: object) -> bool:
        return self is other

    def __ne__(self, other: object) -> bool:
        return self is not other


def old_style_alias(variable: tf.Variable, name: str, constraint: Any = None) -> tf.Variable:
    """The same storage as `variable`, under another name."""
    alias = _OldStyleVariable(
        trainable=True,
        shape=variable.shape,
        dtype=variable.dtype,
        handle=variable.handle,
        handle_name=name.removesuffix(":0"),
        unique_id=variable._unique_id,
        constraint=constraint,
        in_graph_mode=False,
    )
    alias._keras_shape = tuple(variable.shape)
    alias._storage = variable
    return alias


def set_constraint(variable: tf.Variable, constraint: object) -> None:
    variable._constraint = constraint


def plain_variable(value: Any, dtype: Any, name: str) -> tf.Variable:
    """An eager variable that bypasses any variable creators in scope."""
    return old_style_alias(resource_variable_ops.ResourceVariable(value, dtype=dtype), name)


def allow_augmented_assignment(variable: tf.Variable) -> None:
    """Make `variable *= x` yield a tensor, as it did for TF1's reference variables."""
    if type(variable) is resource_variable_ops.ResourceVariable:
        variable.__class__ = _OldStyleResourceVariable


class _OldStyleResourceVariable(resource_variable_ops.ResourceVariable):
    pass


def _with_augmented_assignment(cls: type) -> None:
    for name in ("add", "sub", "mul", "truediv", "pow"):
        setattr(cls, f"__i{name}__", getattr(tf.Variable, f"__{name}__"))


_with_augmented_assignment(_OldStyleVariable)
_with_augmented_assignment(_OldStyleResourceVariable)


def restore_tf1_variables() -> None:
    """For the whole process: each variable is a `tf.Variable`, allows `v *= x`, and is initialized by Keras."""
    tf.compat.v1.Variable.register(resource_variable_ops.BaseResourceVariable)
    _with_augmented_assignment(resource_variable_ops.ResourceVariable)
    tracked = keras_backend._get_variables

    def all_variables(graph: tf.Graph) -> set[tf.Variable]:
        return {*tracked(graph), *graph.get_collection(tf.compat.v1.GraphKeys.GLOBAL_VARIABLES)}

    keras_backend._get_variables = all_variables


def fit_rnns_to_tf1_loops() -> None:
    """For the whole process. tf_keras overwrites one place for a last output, which such a loop can write only once."""
    rnn = keras_backend.rnn

    @functools.wraps(rnn)
    def with_all_outputs(*args: object, **kwargs: object) -> object:
        return rnn(*args, **kwargs | {"return_all_outputs": True})

    keras_backend.rnn = with_all_outputs


def give_tensors_keras_shapes() -> None:
    """For the whole process."""

    class StaticShape:
        def __get__(self, tensor: tf.Tensor | None, owner: type) -> tuple[int | None, ...] | None:
            return None if tensor is None else keras_backend.int_shape(tensor)

    tf.Tensor._keras_shape = StaticShape()


@contextmanager
def naming_layers_afresh() -> Iterator[None]:
    """Inside, the first Dense is called `dense`, as in a new process."""
    with mock.patch.multiple(keras_backend, PER_GRAPH_OBJECT_NAME_UIDS={}, OBSERVED_NAMES=set()):
        yield


def share_compilation(outer: object, inner: tf_keras.Model) -> None:
    """Let `inner` use the loss, the metrics and the optimizer of `outer`, without saving them as its own."""
    names = ("optimizer", "loss", "compiled_loss", "compiled_metrics", "_is_compiled")
    vars(inner).update({name: getattr(outer, name) for name in names})


def is_functional(layer: object) -> bool:
    """Whether it is a model with a graph of layers, as a Sequential is once it knows its input."""
    return bool(getattr(layer, "_is_graph_network", False))


def comes_from_an_input(value: object) -> bool:
    """Whether it is a symbolic tensor that was computed from the input of a model."""
    return tf.is_tensor(value) and bool(base_layer_utils.uses_keras_history(value))


def source_inputs(tensor: tf.Tensor) -> list[tf.Tensor]:
    """The inputs of a model from which a symbolic tensor was computed."""
    if not tf.executing_eagerly():  # There, a bare operation is no layer yet.
        base_layer_utils.create_keras_history(tensor)
    return list(tf_keras.utils.get_source_inputs(tensor))


def declares_its_input(model: tf_keras.Sequential) -> bool:
    return bool(model._has_explicit_input_shape)


def network_config(model: tf_keras.Model, of_layer: Callable[[tf_keras.layers.Layer], object]) -> dict[str, object]:
    """The config of a functional model, without asking its layers for theirs."""
    functional = internal_module("engine.functional")
    # The model knows its calls by the names that its layers had when it was made, and code may have renamed them.
    calls = [(node.layer, node) for nodes in model._nodes_by_depth.values() for node in nodes]
    keys = {functional._make_node_key(layer.name, layer.inbound_nodes.index(node)) for layer, node in calls}
    vars(model)["_network_nodes"] = keys
    return dict(functional.get_network_config(model, of_layer))


def rename(variable: tf.Variable, name: str) -> None:
    variable._handle_name = name


def rename_layer(layer: Any, name: str) -> None:
    layer._name = name


def outside_graph_mode() -> AbstractContextManager[Any]:
    """Eager execution, even inside `graph_mode()`."""
    return tf.__internal__.eager_context.eager_mode()


def weight_penalties(layer: Any) -> list[Any]:
    """A function for each weight regularizer in `layer`."""
    return [penalty for inner in layer._flatten_layers() for penalty in inner._callable_losses]


def added_penalties(layer: tf_keras.layers.Layer) -> list[Callable[[], tf.Tensor]]:
    """The functions that `add_loss` got on `layer` itself from code, and not from a weight's regularizer."""
    given = [penalty.args[0] for penalty in layer._callable_losses]
    return [each for each in given if getattr(getattr(each, "func", None), "__name__", "") != "_loss_for_variable"]


def penalties_of_last_call(layer: Any) -> list[tf.Tensor]:
    return [loss for inner in layer._flatten_layers() for loss in inner._eager_losses if tf.is_tensor(loss)]


@contextmanager
def around_each_build(wrap: Callable[[tf_keras.layers.Layer], AbstractContextManager[None]]) -> Iterator[None]:
    """Outside graph mode, a layer that its call builds is built inside `wrap(layer)`."""
    original = base_layer.Layer._maybe_build

    def maybe_build(layer: tf_keras.layers.Layer, inputs: object) -> None:
        with nullcontext() if layer.built else wrap(layer):
            original(layer, inputs)

    with mock.patch.object(base_layer.Layer, "_maybe_build", maybe_build):
        yield


@contextmanager
def watching_eager_operations(
    watch: Callable[[str, Sequence[tf.Tensor], dict[str, object], Sequence[tf.Tensor]], None],
) -> Iterator[None]:
    """`watch` gets the type, inputs, attributes and outputs of each. The fast path would hide reads of variables."""
    original = execute.execute

    def watched(
        op: bytes | str, num_outputs: int, inputs: list[tf.Tensor], attrs: tuple[object, ...] | None, **rest: object
    ) -> object:
        outputs = original(op, num_outputs, inputs=inputs, attrs=attrs, **rest)
        pairs = iter(attrs or ())
        watch(tf.compat.as_text(op), inputs, {str(key): next(pairs) for key in pairs}, outputs or ())
        return outputs

    def decline(*args: object) -> None:
        raise core._FallbackException

    with (
        mock.patch.object(execute, "execute", watched),
        mock.patch.object(pywrap_tfe, "TFE_Py_FastPathExecute", decline),
    ):
        yield


@contextmanager
def running_functions_eagerly() -> Iterator[None]:
    """The public switch does nothing while the code of `--build` runs."""
    with mock.patch.object(eager_function_run, "RUN_FUNCTIONS_EAGERLY", True):
        yield


@contextmanager
def keeping_replaced_weights() -> Iterator[None]:
    """Inside, a weight stays in its layer when its attribute gets another value."""

    def deleting(original: Callable[[object, str], None]) -> Callable[[object, str], None]:
        def delete(layer: object, name: str) -> None:
            if isinstance(vars(layer).get(name), tf.Variable):
                del vars(layer)[name]
            else:
                original(layer, name)

        return delete

    with ExitStack() as stack:
        for cls in LAYER_BASES:
            stack.enter_context(mock.patch.object(cls, "__delattr__", deleting(cls.__delattr__)))
        yield


def take_eager_losses(layer: tf_keras.layers.Layer) -> list[tf.Tensor]:
    """Those that `add_loss` got on `layer` itself, and that its next call would forget."""
    taken, layer._eager_losses = [loss for loss in layer._eager_losses if tf.is_tensor(loss)], []
    return taken


def is_building_a_layer() -> bool:
    """`build` runs inside a layer's first call."""
    return any(frame.f_code.co_name == "_maybe_build" for frame, _ in traceback.walk_stack(None))


def all_layers(model: tf_keras.Model) -> Iterator[tf_keras.layers.Layer]:
    """Every layer at any depth, cells and wrapped layers included."""
    return model._flatten_layers()


def as_stored(config: object) -> Any:
    """`config` as a file would give it back."""
    encode = internal_module("saving.legacy.saved_model.json_utils").get_json_type
    return json.loads(json.dumps(config, default=encode))


def tracked_child(layer: Any, name: str) -> Any:
    """The object that a checkpoint of `layer` calls `name`."""
    return layer._lookup_dependency(name) if hasattr(layer, "_lookup_dependency") else None


def custom_objects_in_scope() -> dict[str, Any]:
    """Those of the enclosing `custom_object_scope`s, which `get_custom_objects` leaves out."""
    return dict(vars(object_registration._THREAD_LOCAL_CUSTOM_OBJECTS))


def finding_objects_in(registry: dict[str, object]) -> AbstractContextManager[object]:
    """Unlike `custom_object_scope`, this also sees what joins `registry` later."""
    both = ChainMap(tf_keras.utils.get_custom_objects(), registry)
    return mock.patch.object(object_registration, "_GLOBAL_CUSTOM_OBJECTS", both)


@contextmanager
def finding_layers_as(classes: dict[str, type]) -> Iterator[None]:
    """In this thread, the applications and the readers of configs take these classes for their names."""
    serialization = internal_module("layers.serialization")
    serialization.populate_deserializable_objects()
    before = serialization.LOCAL.ALL_OBJECTS
    serialization.LOCAL.ALL_OBJECTS = before | classes
    try:
        yield
    finally:
        serialization.LOCAL.ALL_OBJECTS = before


def build_train_function(model: tf_keras.Model, params: Sequence[tf.Variable] | None) -> None:
    """Have a graph-mode model call `get_updates` now, on `params` in that order."""
    model._recompile_weights_loss_and_weighted_metrics()
    if params is not None:
        vars(model)["_collected_trainable_weights"] = list(params)  # An assignment would make them the model's own.
    model._make_train_function()


def assign_all(pairs: Sequence[tuple[tf.Variable, Any]]) -> None:
    """`K.batch_set_value`. In a graph it feeds the initializers, which spares a first value and new operations."""
    in_graph = not tf.compat.v1.executing_eagerly_outside_functions()
    starts = [v.initializer.inputs[1] for v, _ in pairs if in_graph and getattr(v, "initializer", None) is not None]
    feedable = {id(start) for start in starts if start.graph.is_feedable(start) and len(start.consumers()) == 1}
    if not pairs or len(feedable) < len(pairs):
        backend.batch_set_value(pairs)
        return
    values = {start: value for start, (_, value) in zip(starts, pairs, strict=True)}
    backend._get_session().run([variable.initializer for variable, _ in pairs], values)
    for variable, _ in pairs:
        variable._keras_initialized = True


def keep_single_lists(layer: tf_keras.layers.Layer) -> tf_keras.layers.Layer:
    """Have a model that is built from its config call `layer` on a list of one tensor, and not on that tensor."""
    layer._preserve_input_structure_in_config = True
    return layer


def first_call_number(layer: tf_keras.layers.Layer) -> int:
    """The number by which the config of a model must refer to its first call of `layer`."""
    return int(functional._should_skip_first_node(layer))


def continue_from(model: tf_keras.Sequential, tensor: Any) -> None:
    """Have the next `add` take `tensor`, and with it all layers between the input and there."""
    vars(model)["outputs"] = [tensor]


def create_slots(optimizer: Any, variables: Sequence[tf.Variable]) -> None:
    optimizer._create_all_weights(list(variables))


def create_slots_of_tf_train(optimizer: tf.compat.v1.train.Optimizer, variables: Sequence[tf.Variable]) -> None:
    with tf.init_scope():
        optimizer._create_slots(list(variables))


def shared_state_of_tf_train(optimizer: tf.compat.v1.train.Optimizer) -> dict[str, tf.Variable]:
    return {name: variable for (name, _), variable in optimizer._non_slot_dict.items()}


def build_once(optimizer: tf_keras.optimizers.Optimizer, variables: Sequence[tf.Variable]) -> None:
    """A subclass of Keras 2.11's optimizer need not guard its `build`."""
    if not getattr(optimizer, "_built", False):
        optimizer.build(list(variables))


def let_steps_return_nothing(optimizer: object) -> None:
    """A step that is a `tf.function` needs to return no operation, but tf_keras now groups what it returns."""
    if not isinstance(optimizer, tf_keras.optimizers.legacy.Optimizer):
        return

    def returning_something(step: Callable[..., object]) -> Callable[..., object]:
        return lambda *args, **kwargs: tf.group(
            tf.nest.flatten([] if (done := step(*args, **kwargs)) is None else done)
        )

    for kind in ("dense", "sparse"):
        name = f"_resource_apply_{kind}"
        if isinstance(getattr(type(optimizer), name), tf.types.experimental.PolymorphicFunction):
            getattr(optimizer, f"_{kind}_apply_args")  # It remembers the step's own parameters.
            vars(optimizer)[name] = returning_something(getattr(optimizer, name))


def has_sparse_step(optimizer: object) -> bool:
    """Whether the class of an optimizer that applies gradients defines one. That of a base class raises."""
    if isinstance(optimizer, tf_keras.optimizers.Optimizer):  # Its one step gets both forms.
        return True
    is_v2 = isinstance(optimizer, tf_keras.optimizers.legacy.Optimizer)
    base = tf_keras.optimizers.legacy.Optimizer if is_v2 else tf.compat.v1.train.Optimizer
    hooks = ("_resource_apply_sparse", "_resource_apply_sparse_duplicate_indices", "apply_gradients")
    return any(getattr(type(optimizer), hook) is not getattr(base, hook) for hook in hooks)


def evaluate_in_function(tensor: tf.Tensor) -> Any:
    """The present value of a tensor of a traced function, which must depend on none of that function's arguments."""
    captured = {inner.op: outer for outer, inner in tensor.graph.captures}
    values: dict[tf.Operation, Sequence[tf.Tensor]] = {}
    with tf.init_scope():
        for op in sorted(op_selector.get_backward_walk_ops([tensor.op], control_inputs=False), key=creation_rank):
            if op.type == "Placeholder" and op not in captured:
                raise ValueError("A value was asked of a tensor that depends on the loss or the gradients.")
            inputs = [values[x.op][x.value_index] for x in op.inputs]
            values[op] = [captured[op]] if op in captured else _run_eagerly(op, inputs)
        return values[tensor.op][tensor.value_index].numpy()


def _run_eagerly(op: tf.Operation, inputs: list[tf.Tensor]) -> Sequence[tf.Tensor]:
    if op.type == "Const":
        return [tf.constant(tf.make_ndarray(op.get_attr("value")), op.outputs[0].dtype)]
    attributes = [item for attr in op.op_def.attr for item in (attr.name, op.get_attr(attr.name))]
    return execute.quick_execute(op.type.encode(), len(op.outputs), inputs, tuple(attributes), context.context())


@contextmanager
def with_old_training_attributes() -> Iterator[None]:
    """Inside, a graph-mode model has what code that builds its own `train_function` took from standalone Keras."""

    def metrics_tensors(model: training_v1.Model) -> list[tf.Tensor]:
        return [metric._call_result for metric in model._get_training_eval_metrics() if hasattr(metric, "_call_result")]

    def uses_phase(_: training_v1.Model) -> bool:
        return not isinstance(keras_backend.symbolic_learning_phase(), int)

    with mock.patch.multiple(
        training_v1.Model,
        create=True,
        metrics_tensors=property(metrics_tensors),
        metrics_updates=property(lambda _: []),
        uses_learning_phase=property(uses_phase),
        _uses_dynamic_learning_phase=uses_phase,
    ):
        yield


def momentum_product(optimizer: Any) -> tf.Variable | None:
    """Nadam's running product, in OptimizerV2 and in Keras 2.11."""
    return vars(optimizer).get("_m_cache", vars(optimizer).get("_u_product"))


def resume_product_counter(optimizer: Any, steps: int) -> None:
    """Keras 2.11's Nadam counts its product's factors in Python."""
    optimizer._u_product_counter = steps + 1


def loss_scale_variables(optimizer: Any) -> dict[str, tf.Variable]:
    scale = optimizer._loss_scale
    return {"current_loss_scale": scale._current_loss_scale, "good_steps": scale._counter} if optimizer.dynamic else {}


def share_counter(wrapper: Any, inner: Any) -> None:
    inner._iterations = wrapper.iterations


def track(parent: Any, child: Any, name: str) -> None:
    parent._track_trackable(child, name)


def restore_eager_classes() -> None:
    """Making a layer in a graph rebases its class on a TF1 one, for existing eager models too."""
    for eager, graph in ((tf_keras.Model, training_v1.Model), (base_layer.Layer, base_layer_v1.Layer)):
        for cls in graph.__subclasses__():
            version_utils.swap_class(cls, eager, graph, use_v2=True)


def set_data_format(layer: Any, data_format: str) -> None:
    layer.data_format = data_format
    if hasattr(layer, "_tf_data_format"):
        layer._channels_first = data_format == "channels_first"
        layer._tf_data_format = internal_module("utils.conv_utils").convert_data_format(data_format, layer.rank + 2)


def could_use_cudnn(layer: Any) -> bool:
    return bool(getattr(layer, "_could_use_gpu_kernel", False))


def mask_of(tensor: object) -> tf.Tensor | None:
    return getattr(tensor, "_keras_mask", None)


@contextmanager
def hiding_mask(tensor: tf.Tensor) -> Iterator[None]:
    mask, tensor._keras_mask = mask_of(tensor), None
    try:
        yield
    finally:
        tensor._keras_mask = mask


def set_mask(tensor: tf.Tensor, mask: tf.Tensor) -> None:
    tensor._keras_mask = mask


def has_mask(tensor: Any) -> bool:
    return mask_of(tensor) is not None


@contextmanager
def testing_in_phase(model: tf_keras.Model, *, training: bool) -> Iterator[None]:
    """Have `test_on_batch` of a graph-mode model feed this learning phase."""
    state = vars(model)
    before, phase = state["_function_kwargs"], {keras_backend.symbolic_learning_phase(): training}
    state.update(_function_kwargs={**before, "feed_dict": phase}, test_function=None)
    try:
        yield
    finally:
        state.update(_function_kwargs=before, test_function=None)


def set_trainable_alone(layer: Any, trainable: bool) -> None:
    """The public setter would also change every layer inside."""
    layer._trainable = trainable


def own_weights(layer: Any) -> list[tf.Variable]:
    """Those that `layer` holds itself, in the order of a `.keras` archive."""
    return [*vars(layer).get("_trainable_weights", ()), *vars(layer).get("_non_trainable_weights", ())]


def add_own_weights(layer: Any, variables: Sequence[tf.Variable], trainable: bool) -> None:
    """What `layer.trainable_weights = variables` did in standalone Keras."""
    chosen = {id(variable) for variable in variables}
    for name, takes in (("_trainable_weights", trainable), ("_non_trainable_weights", not trainable)):
        kept = [variable for variable in vars(layer).get(name, ()) if id(variable) not in chosen]
        vars(layer)[name] = [*variables, *kept] if takes else kept


def append_own_weights(layer: tf_keras.layers.Layer, variables: Sequence[tf.Variable], trainable: bool) -> None:
    """What `layer.trainable_weights.extend(variables)` did there."""
    chosen = {id(variable) for variable in variables}
    listed = layer._trainable_weights if trainable else layer._non_trainable_weights
    add_own_weights(layer, [*(variable for variable in listed if id(variable) not in chosen), *variables], trainable)


def remove_own_weights(layer: tf_keras.layers.Layer, variables: Sequence[tf.Variable]) -> None:
    chosen = {id(variable) for variable in variables}
    for name in ("_trainable_weights", "_non_trainable_weights"):
        vars(layer)[name] = [variable for variable in vars(layer)[name] if id(variable) not in chosen]


def position_of(optimizer: tf_keras.optimizers.Optimizer, variable: tf.Variable) -> int | None:
    """The place of `variable` in the list that a Keras 2.11 optimizer was built on."""
    position: int | None = vars(optimizer).get("_index_dict", {}).get(optimizer._var_key(variable))
    return position


def spares_weights_from_decay(optimizer: object) -> bool:
    """Whether `exclude_from_weight_decay` of a Keras 2.11 optimizer was given any."""
    return any(getattr(optimizer, f"_exclude_from_weight_decay{kind}", None) for kind in ("", "_names"))


def rmsprop_slots(optimizer: tf_keras.optimizers.RMSprop, variable: tf.Variable) -> dict[str, tf.Variable]:
    """The slots that a Keras 2.11 RMSprop has for `variable`."""
    lists = {
        "velocity": optimizer._velocities,
        "momentum": optimizer._momentums,
        "average": optimizer._average_gradients,
    }
    return {name: slots[position_of(optimizer, variable)] for name, slots in lists.items() if slots}


class GraphModeWeights:
    """Mixed into a model, to change what graph mode does with sample weights. An eager model calls none of this.

    tf_keras adds and removes their placeholders as calls bring weights or none. Each time it makes the optimizer's
    state anew, and renews only the function at hand, so that the other ignores its weights. Here they always exist.
    """

    _training_endpoints: Sequence[training_v1._TrainingEndpoint]

    def weights_for_loss(self, weights: tf.Tensor, output: tf.Tensor, loss: object) -> tf.Tensor:
        raise NotImplementedError

    def weights_for_metrics(self, weights: tf.Tensor, output: tf.Tensor) -> tf.Tensor:
        raise NotImplementedError

    def output_loss_log(self, name: str, output: tf.Tensor) -> tf_keras.metrics.Metric:
        raise NotImplementedError

    def _recompile_weights_loss_and_weighted_metrics(self) -> bool:
        return False

    def _standardize_tensors(self, *args: object, **kwargs: object) -> tuple[object, object, object]:
        x, y, weights = training_v1.Model._standardize_tensors(self, *args, **kwargs)
        return x, y, weights or [None] * len(y)  # Values are fed by position, and None keeps a default.

    def _prepare_sample_weights(self, sample_weights: object = None) -> None:
        for endpoint in self._training_endpoints:
            if not endpoint.should_skip_target_weights():
                endpoint.sample_weight_mode = endpoint.sample_weight_mode or "samplewise"
        training_v1.Model._prepare_sample_weights(self, sample_weights)

    def _handle_metrics(
        self, outputs: Sequence[tf.Tensor], sample_weights: Sequence[tf.Tensor | None] | None = None, **kwargs: object
    ) -> object:
        if sample_weights:
            pairs = zip(sample_weights, outputs, strict=True)
            sample_weights = [None if weights is None else self.weights_for_metrics(weights, y) for weights, y in pairs]
        return training_v1.Model._handle_metrics(self, outputs, sample_weights=sample_weights, **kwargs)

    def _prepare_total_loss(self, masks: object) -> tf.Tensor:
        fed = [(endpoint, endpoint.sample_weight) for endpoint in self._training_endpoints]
        for endpoint, weights in fed:
            if weights is not None:
                endpoint._sample_weight = self.weights_for_loss(weights, endpoint.output, endpoint.loss_fn)
            if endpoint.output_loss_metric is not None:
                endpoint.output_loss_metric = self.output_loss_log(endpoint.loss_name(), endpoint.output)
        try:
            return training_v1.Model._prepare_total_loss(self, masks)
        finally:
            for endpoint, weights in fed:
                endpoint._sample_weight = weights


def per_output(model: tf_keras.Model, y_pred: object, value: object) -> list[tf.Tensor | None]:
    """An eager model's targets or sample weights, however they were given, for each flattened output."""
    return tf.nest.flatten(model.compiled_loss._conform_to_outputs(y_pred, value))


def built_losses(model: tf_keras.Model, y_pred: object) -> list[tf_keras.losses.Loss | None]:
    """An eager model's loss for each flattened output."""
    if not model.compiled_loss.built:
        model.compiled_loss.build(y_pred)
    return list(model.compiled_loss._losses)


def replace_output_loss_logs(model: tf_keras.Model, cls: type[tf_keras.metrics.Mean]) -> None:
    """Have an eager model, whose losses are built, log each output's with a `cls`."""
    logs = model.compiled_loss._per_output_metrics
    logs[:] = [log if log is None or isinstance(log, cls) else cls(log.name) for log in logs]


def avoid_cudnn(layer: tf_keras.layers.Layer) -> None:
    """Have an LSTM or a GRU call its cell."""
    if could_use_cudnn(layer):
        layer._could_use_gpu_kernel = False


def has_logits(tensor: tf.Tensor) -> bool:
    """Whether an activation left its logits on `tensor`, for a cross-entropy."""
    return hasattr(tensor, "_keras_logits")


def logits_of(tensor: tf.Tensor) -> tf.Tensor | None:
    return getattr(tensor, "_keras_logits", None)


def set_logits(tensor: tf.Tensor, logits: tf.Tensor) -> None:
    tensor._keras_logits = logits


def without_logits(tensor: tf.Tensor) -> tf.Tensor:
    """The same tensor, whose logits only its operation now shows."""
    vars(tensor).pop("_keras_logits", None)
    return tensor


def has_activity_penalty(layer: tf_keras.layers.Layer) -> bool:
    """A wrapper's `activity_regularizer` shows that of its inner layer, and hides its own."""
    return layer._activity_regularizer is not None


class TFOpLambda(tf_op_layer.TFOpLambda):
    """For graph mode, where a call joins its model only if the first argument is from a layer. In `1 - x` it is not."""

    def __call__(self, first: object, **kwargs: object) -> tf.Tensor:
        outputs = super().__call__(first, **kwargs)
        is_of_a_model = any(hasattr(item, "_keras_history") for item in tf.nest.flatten([first, kwargs]))
        if is_of_a_model and not base_layer_utils.have_all_keras_metadata(first):
            return self._set_connectivity_metadata((first,), kwargs, outputs)
        return outputs


class ClipsWhatItComputes:
    """Mixed into an OptimizerV2, to move its clipping from `apply_gradients` to where it makes gradients itself."""

    clipnorm: float | None

    @property
    def clips_early(self) -> bool:
        raise NotImplementedError

    def _clipped(self, pairs: Sequence[tuple[tf.Tensor | None, tf.Variable]]) -> list[tuple[tf.Tensor, tf.Variable]]:
        if not self.clips_early:
            return list(pairs)
        if self.clipnorm is not None:  # It came before `clipvalue`, and a second time changes nothing.
            pairs = self._clipnorm_fn(pairs)  # type: ignore[attr-defined]
        return list(super()._transform_gradients(pairs))  # type: ignore[misc]

    def _transform_gradients(self, pairs: object) -> object:
        return pairs if self.clips_early else super()._transform_gradients(pairs)  # type: ignore[misc]

    def _compute_gradients(self, *args: object, **kwargs: object) -> object:
        return self._clipped(super()._compute_gradients(*args, **kwargs))  # type: ignore[misc]

    def get_gradients(self, loss: tf.Tensor, params: Sequence[tf.Variable]) -> list[tf.Tensor]:
        pairs = zip(super().get_gradients(loss, params), tf.nest.flatten(params), strict=True)  # type: ignore[misc]
        return [gradient for gradient, _ in self._clipped(list(pairs))]


def draw_anew_at_each_call(initializer: tf_keras.initializers.Initializer) -> None:
    """For one without a seed."""
    initializer._random_generator = keras_backend.RandomGenerator(rng_type="legacy_stateful")
    initializer._used = False


def seed_initializers(seed: int | None) -> None:
    """Those that are made from now on without a seed, apart from Python's `random`."""
    keras_backend._SEED_GENERATOR.generator = None if seed is None else random.Random(seed)
