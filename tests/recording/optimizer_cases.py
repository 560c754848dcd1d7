"""Optimizers on sparse gradients, and other states of training that are hard to resume."""

import numpy as np
from history_cases import told
from kit import on


def _embedding_case(name, make):
    def case(k):
        import tensorflow_addons as tfa

        optimizer, first = make(k.keras.optimizers, tfa.optimizers), np.array([[5, 6, 6, 5, 1]] * 4)
        made = k.chain(k.tokens(), k.L.Embedding(7, 2), k.L.Flatten(), k.L.Dense(2), optimizer=optimizer, steps=1)
        # These rows get state, and are absent from the batch that resumes. The final weights show what became of them.
        return dict(
            made,
            before_saving=lambda: [made["model"].train_on_batch(first, made["t"]) for _ in range(6)],
            final_weights=True,
        )

    case.__name__, case.__doc__ = name + "_embedding", "Sparse steps of " + name + "."
    on("tf210")(case)


_embedding_case("nadam", lambda stock, addons: stock.Nadam(0.02))
_embedding_case(
    "ftrl",
    lambda stock, addons: stock.Ftrl(0.1, l1_regularization_strength=0.01, l2_shrinkage_regularization_strength=0.1),
)
_embedding_case(
    "rmsprop_momentum", lambda stock, addons: stock.RMSprop(0.01, momentum=0.5, centered=True, epsilon=1e-3)
)
_embedding_case("tfa_adamw", lambda stock, addons: addons.AdamW(0.05, 0.01))
_embedding_case("tfa_sgdw", lambda stock, addons: addons.SGDW(0.05, 0.05))
_embedding_case(
    "tfa_adabelief", lambda stock, addons: addons.AdaBelief(0.05, beta_2=0.9, epsilon=1e-4, weight_decay=0.1)
)


@on("tf210")
def unfrozen_later(k):
    """A layer that was unfrozen after some steps, whose slots therefore come last."""
    first = k.L.Dense(3, trainable=False)
    made = k.chain(k.floats(4, 3), first, k.L.Dense(3), optimizer=k.keras.optimizers.Adam(0.01, epsilon=1e-3))

    def unfreeze():
        first.trainable = True
        made["model"].compile(made["model"].optimizer, "mse")
        made["model"].train_on_batch(made["x"], made["t"])

    return dict(made, before_saving=unfreeze)


@on("tf22")
def norm_then_value(k):
    """Both kinds of clipping, in the order of TensorFlow 2.2."""
    return k.chain(3 * k.floats(4, 3), k.L.Dense(3), optimizer=k.keras.optimizers.SGD(0.5, clipnorm=1.0, clipvalue=0.3))


@on("tf210")
def lookahead_checkpoint(k):
    """Ranger, which is Lookahead around RectifiedAdam, in a TF checkpoint."""
    import tensorflow_addons as tfa

    optimizer = tfa.optimizers.Lookahead(tfa.optimizers.RectifiedAdam(0.05, beta_2=0.9), 3)
    spec = {
        "optimizer": {
            "class": "Lookahead",
            "kwargs": {"optimizer": {"class": "RectifiedAdam", "kwargs": {}}, "sync_period": 3},
        },
        "loss": "mse",
    }
    return k.chain(
        k.floats(4, 3), k.L.Dense(3), k.L.Dense(2), optimizer=optimizer, container="checkpoint", steps=7, spec=spec
    )


@on("tf210")
def largest_loss_scale(k):
    """The scale grows to 2**127, whose reciprocal a CPU flushes to zero."""
    optimizer = k.keras.mixed_precision.LossScaleOptimizer(k.keras.optimizers.Adam(0.02), True, 2.0**126, 3)
    layers = k.L.Embedding(7, 2), k.L.Flatten(), k.L.Dense(2)
    return k.chain(k.tokens(), *layers, optimizer=optimizer, t=k.floats(4, 2) / 10, final_weights=True)


@on("k224", "tf112", "tf113")
def clipped_table(k):
    """Both kinds of clipping on a table whose rows are used several times in a batch."""
    optimizer = k.keras.optimizers.SGD(0.5, 0.5, clipnorm=0.15, clipvalue=0.02)
    spec = {"hint": {"saved_by": "keras==2.2.4 tensorflow==1.15"}} if k.stack == "k224" else {}
    return k.chain(k.tokens(), k.L.Embedding(5, 3), k.L.Dense(2), optimizer=optimizer, spec=spec)


@on("tf215")
def adafactor_placeholders(k):
    """Adafactor in a SavedModel, which also holds a scalar for the rows and the columns of each bias."""
    return k.chain(k.floats(4, 3), k.L.Dense(2), optimizer=k.keras.optimizers.Adafactor(0.1), container="saved_model")


@on("tf215")
def unsorted_axes(k):
    """The momentum of a LayerNormalization whose axes are not in order."""
    return k.chain(k.floats(4, 2, 3), k.L.LayerNormalization([2, 1]))


@on("tf24")
def frozen_conv_lstm(k):
    """A frozen ConvLSTM2D before a layer that trains."""
    return k.chain(k.floats(2, 2, 2, 2, 1), k.L.ConvLSTM2D(2, 1, trainable=False), k.L.Dense(1))


@on("tf23", "tf25", "tf26")
def shrinking_ftrl(k):
    """Ftrl with shrinkage and a falling rate, on dense weights, a table, and a table with a penalty."""
    tokens = k.Input((5,))
    penalized = k.L.Embedding(5, 3, embeddings_regularizer=k.keras.regularizers.l2(0.01))
    outputs = k.L.Dense(2)(k.L.Add()([k.L.Embedding(5, 3)(tokens), penalized(tokens)]))
    strengths = {name + "_regularization_strength": 0.01 for name in ("l1", "l2", "l2_shrinkage")}
    beta = {} if k.stack == "tf23" else {"beta": 0.2}
    optimizer = k.keras.optimizers.Ftrl(0.3, decay=0.2, **strengths, **beta)
    return k.finish(k.keras.models.Model(tokens, outputs), k.tokens(), optimizer=optimizer, spec=told(k))


@on("k208", "k224", "tf113")
def shared_by_wrappers(k):
    """An encoder in two TimeDistributed layers, whose weights the optimizer gets twice."""
    encoder, inputs = k.keras.models.Sequential([k.L.Dense(3, input_dim=3)]), k.Input((2, 3))
    outputs = k.L.TimeDistributed(encoder)(k.L.Dense(3)(k.L.TimeDistributed(encoder)(inputs)))
    return k.finish(k.keras.models.Model(inputs, outputs), k.floats(4, 2, 3))


@on("k224", "tf210")
def frozen_first_cell(k):
    """Stacked cells, of which the frozen one lists its weights last."""
    return k.chain(k.floats(4, 2, 3), k.L.RNN([k.L.SimpleRNNCell(3, trainable=False), k.L.SimpleRNNCell(3)]))
