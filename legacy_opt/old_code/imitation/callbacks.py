"""Callbacks whose results tf_keras has changed."""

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


def changed_for(origin: Origin) -> dict[str, type]:
    return {} if origin.has(changes.EARLY_STOPPING_ALWAYS_RESTORES) else {"EarlyStopping": EarlyStopping}
