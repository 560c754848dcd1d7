"""Optimizers on sparse gradients, and other states of training that are hard to resume."""

import numpy as np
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
