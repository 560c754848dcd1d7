"""Models that need their own source code."""

import os

import numpy as np
from kit import HERE, on


def _custom(k, name=None):
    path = os.path.join(HERE, name or ("custom_keras.py" if k.stack.startswith("k") else "custom_tf2.py"))
    module = __import__(os.path.basename(path)[:-3])
    return module, {"code": path, "spec": {"needs": ["custom_objects.py"]}}


@on("k224")
def custom_everything(k):
    """A custom layer, cell, activation, regularizer, constraint and Lambda helper, in Keras 2.2's style."""
    own, made = _custom(k)
    dense = k.L.Dense(3, activation=own.soft_clip, kernel_regularizer=own.Spread(0.1), kernel_constraint=own.Box(0.6))
    layers = [
        k.L.Embedding(5, 3, mask_zero=True),
        own.Scale(),
        k.L.RNN(own.PlainCell(3)),
        dense,
        k.L.Lambda(own.repeat_tanh),
    ]
    return k.chain(k.tokens(), *layers, **made)


@on("tf21", "tf24")
def lambdas_with_mask_and_phase(k):
    """One Lambda computes a mask, and the function of the next takes that and the phase."""
    own, made = _custom(k, "custom_lambdas.py")
    layers = [k.L.Lambda(lambda x: x * 2, mask=own.positive_steps), k.L.Dense(3), k.L.Lambda(own.weighted_sum)]
    return k.chain(k.floats(4, 5, 2), *layers, **made)


@on("tf210")
def subclassed(k):
    """A subclassed model with a custom schedule, in a SavedModel."""
    own, made = _custom(k)
    return k.finish(
        own.Net(),
        k.floats(4, 3),
        optimizer=k.keras.optimizers.Adam(own.Warmup(0.02), epsilon=1e-3),
        container="saved_model",
        **made,
    )


@on("tf210")
def custom_v2_optimizer(k):
    """A user's OptimizerV2, and a custom layer that adds a loss and holds other layers."""
    own, made = _custom(k)
    return k.chain(k.floats(4, 3), own.Block(3), k.L.Dense(2), optimizer=own.SignMomentum(0.01), **made)


@on("tf210")
def custom_training(k):
    """A custom loss, metric and schedule."""
    own, made = _custom(k)
    optimizer = k.keras.optimizers.SGD(own.Warmup(0.05), 0.5)
    return k.chain(k.floats(4, 3), k.L.Dense(2), loss=own.quartic, metrics=[own.same_sign], optimizer=optimizer, **made)


@on("tf210")
def custom_lazy_optimizer(k):
    """A user's OptimizerV2 with a sparse rule. Rows that have momentum are absent from the batch that resumes."""
    own, made = _custom(k)
    layers, others = (k.L.Embedding(7, 2), k.L.Flatten(), k.L.Dense(2)), k.tokens() * 0 + [5, 6, 6, 5, 1]
    made = k.chain(k.tokens(), *layers, optimizer=own.LazyMomentum(0.02), final_weights=True, **made)
    return dict(made, before_saving=lambda: made["model"].train_on_batch(others, made["t"]))


def _with_insides(k, saved_by=None, code="custom_insides.py"):
    own, made = _custom(k, code)
    made["spec"].update({"hint": {"saved_by": saved_by}} if saved_by else {})
    return own, made


@on("tf23", "tf25")
def own_step(k):
    """A `train_step` that calls losses on a masked sigmoid, and gives its gradients to an optimizer with a limit."""
    own, made = _with_insides(k, "tensorflow==2.3" if k.stack == "tf23" else None)
    x = k.Input((5,), dtype="int32")
    model = own.Stepping(x, k.L.Dense(2, "sigmoid")(k.L.Embedding(5, 3, mask_zero=True)(x)))
    return k.finish(model, k.tokens(), optimizer=k.keras.optimizers.SGD(0.3, 0.5, clipnorm=0.05), **made)


@on("tf23")
def own_loss_of_logits(k):
    """The user's loss takes a sigmoid for logits. Nothing else in the file depends on its release."""
    own, made = _with_insides(k, "tensorflow==2.3")
    return k.chain(k.floats(4, 3), k.L.Dense(2, "sigmoid"), loss=own.doubled, **made)


@on("tf28")
def mask_from_own_layer(k):
    """A mask that begins inside a custom layer reaches the loss."""
    own, made = _with_insides(k)
    return k.chain(k.tokens(), own.Tokens(), k.L.Dense(2), **made)


@on("tf28")
def normalization_in_own_layer(k):
    """An adapted Normalization inside a custom layer, in a SavedModel."""
    own, made = _with_insides(k)
    x, layer = 3 * k.floats(4, 3) + 1, own.Standardized()
    layer.normalization.adapt(x)
    return k.chain(x, layer, k.L.Dense(2), container="saved_model", randomize=False, **made)


@on("tf28")
def own_softmax_as_logits(k):
    """TensorFlow's softmax leaves no logits on its output, so `from_logits=True` applies a second one."""
    own, made = _with_insides(k)
    loss, t = k.keras.losses.CategoricalCrossentropy(from_logits=True), np.eye(2, dtype="float32")[[0, 1, 1, 0]]
    return k.chain(k.floats(4, 3), k.L.Dense(2), own.Squashing(), loss=loss, t=t, **made)


@on("tf213")
def own_loss_on_a_mask(k):
    """The user's function calls a loss object, which reads the mask of the output itself."""
    own, made = _with_insides(k)
    return k.chain(k.tokens(), k.L.Embedding(5, 2, mask_zero=True), loss=own.relayed, **made)


@on("k224")
def tensors_from_build(k):
    """Slices, products and a penalty that `build` makes of weights, and that follow them in a graph."""
    own, made = _custom(k, "custom_builds.py")
    layers = k.L.RNN(own.SlicingCell()), own.Gated(), own.LearnedRate(k.L.Dense(2))
    return k.chain(k.floats(4, 5, 3), *layers, **made)


@on("k224")
def habits_of_a_graph(k):
    """Layers that put a tensor in the place of a weight, override a gradient, or take one."""
    own, made = _custom(k, "custom_builds.py")
    x = k.Input((5, 3))
    h = own.Normalized(2)(own.Reversal()(own.Causal(2, 2)(x)))
    return k.finish(k.keras.Model(x, own.Blend()([h, own.Slope()(h)])), k.floats(4, 5, 3), **made)


_SHARES = np.array([[1, 0], [1, 1], [0, 0.5], [0, 1]], "float32")


@on("tf23")
def own_binary_loss_after_softmax(k):
    """Later releases take the logits of the softmax for those of a sigmoid."""
    own, made = _with_insides(k, "tensorflow==2.3", "custom_objectives.py")
    return k.chain(3 * k.floats(4, 3), k.L.Dense(2, "softmax"), loss=own.binary, t=_SHARES, **made)


@on("tf21")
def own_categorical_loss_after_sigmoid(k):
    """With a Huber loss that keeps its last axis, under an optimizer that changes only some of its gradients."""
    own, made = _custom(k, "custom_objectives.py")
    made.update(loss=own.categorical_and_huber, t=_SHARES, optimizer=own.Centred(0.1, 0.5))
    return k.chain(3 * k.floats(4, 3), k.L.Dense(2, "sigmoid"), **made)


@on("k122", "k224")
def oldest_habits(k):
    """An update as a pair, an activity penalty that no config has, and constraints that only early releases read."""
    own, made = _custom(k, "custom_updates.py")
    made["optimizer"] = own.Momentum() if k.stack == "k122" else None  # With the first signature of `get_updates`.
    return k.chain(k.floats(4, 3), own.Bounded(), own.Centres(), k.L.Dense(2), **made)


@on("tf23")
def subclass_of_a_loss(k):
    """Its base takes the output of a sigmoid for probabilities, and later ones go back to the logits."""
    own, made = _with_insides(k, "tensorflow==2.3", "custom_objectives.py")
    return k.chain(3 * k.floats(4, 3), k.L.Dense(2, "sigmoid"), loss=own.Doubled(), t=_SHARES, **made)


@on("k122", "k208", "k224")
def own_recurrent(k):
    """A subclass of `Recurrent`, which has a `step` and no cell, under a mask and in both directions."""
    own, made = _custom(k, "custom_recurrent.py")
    layers = own.Leaky(3, return_sequences=True), k.L.Bidirectional(own.Leaky(2))
    return k.chain(k.tokens(), k.L.Embedding(5, 3, mask_zero=True), *layers, **made)
