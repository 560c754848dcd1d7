"""Callbacks whose results tf_keras has changed."""

import warnings

import tf_keras

from legacy_opt.files import changes
from legacy_opt.files.origin import Origin


class EarlyStopping(tf_keras.callbacks.EarlyStopping):
    """Goes back to the best weights when it stops training. A run that reaches its last epoch keeps its last ones."""

    def on_epoch_end(self, epoch: int, logs: dict[str, float] | None = None) -> None:
        super().on_epoch_end(epoch, logs)
        if self.stopped_epoch and self.restore_best_weights and self.best_weights is not None:
            self.model.set_weights(self.best_weights)

    def on_train_end(self, logs: dict[str, float] | None = None) -> None:
        best, self.best_weights = self.best_weights, None  # type: ignore[has-type]
        super().on_train_end(logs)
        self.best_weights = best


class ModelCheckpoint(tf_keras.callbacks.ModelCheckpoint):
    """Today's callbacks are not told the size of a batch, so this one cannot count samples as it did."""

    def on_train_begin(self, logs: dict[str, float] | None = None) -> None:
        if self.save_freq != "epoch":
            warnings.warn(
                f"ModelCheckpoint now saves after every {self.save_freq} batches, and no longer after so many samples. "
                "Divide `save_freq` by the batch size.",
                stacklevel=2,
            )
        super().on_train_begin(logs)


def changed_for(origin: Origin) -> dict[str, type]:
    is_changed = {
        EarlyStopping: not origin.has(changes.EARLY_STOPPING_ALWAYS_RESTORES),
        ModelCheckpoint: origin.has(changes.CHECKPOINTS_COUNT_SAMPLES),
    }
    return {cls.__name__: cls for cls in is_changed if is_changed[cls]}
