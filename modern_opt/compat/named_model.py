from collections.abc import Mapping, Sequence

import keras

from modern_opt.compat.registry import register
from modern_opt.core.keras_private import output_losses_logged_with
from modern_opt.core.types import Tensor


@register
class NamedModel(keras.Model):
    """A functional model that takes dictionaries of inputs, targets and sample weights by the old names.

    For a list of outputs, Keras 3 takes no dictionary of sample weights, and matches a dictionary that
    lacks some outputs by its sorted keys.

    Args:
        *args: The inputs and the outputs.
        output_names: The name of each output in `compile` and in logs, in place of its layer's.
        renamed: The new name of each input and output whose old one Keras 3 rejects.
        logs_by_batch_size: Whether a short batch counts for less in the log of each output's loss.
    """

    def __init__(
        self,
        *args: object,
        output_names: Sequence[str] | None = None,
        renamed: Mapping[str, str] | None = None,
        logs_by_batch_size: bool = True,
        **kwargs: object,
    ) -> None:
        super().__init__(*args, **kwargs)
        if output_names:
            self.output_names = list(output_names)
        self.renamed = tuple((renamed or {}).items())
        self.logs_by_batch_size = logs_by_batch_size

    def _with_new_names(self, data: object) -> object:
        renamed = dict(self.renamed)
        return {renamed.get(key, key): value for key, value in data.items()} if isinstance(data, dict) else data

    def _per_output(self, data: object, y_pred: object) -> object:
        """Targets or sample weights in the structure of `y_pred`."""
        is_list = isinstance(y_pred, list | tuple) and not any(map(keras.tree.is_nested, y_pred))
        if keras.tree.is_nested(y_pred) and not is_list:
            return data
        data = self._with_new_names(data)
        if isinstance(data, dict):
            if unknown := sorted(data.keys() - set(self.output_names)):
                raise ValueError(f"The outputs are {list(self.output_names)}. Received data for: {unknown}")
            listed = [data.get(name) for name in self.output_names]
            return listed if is_list else listed[0]
        losses = self.loss if isinstance(self.loss, list | tuple) else []
        if is_list and isinstance(data, list | tuple) and len(data) == sum(loss is not None for loss in losses):
            given = iter(data)  # An output without a loss took no target.
            return [None if loss is None else next(given) for loss in losses]
        return data

    def _as_inputs(self, inputs: object) -> object:
        takes_keys = isinstance(self.input, dict)  # Those need not be the names of the layers.
        return inputs if takes_keys else self._with_new_names(inputs)

    def __call__(self, inputs: object, *args: object, **kwargs: object) -> object:
        return super().__call__(self._as_inputs(inputs), *args, **kwargs)  # It checks the names before `call`.

    def call(self, inputs: object, training: bool | None = None, mask: object = None, **kwargs: object) -> object:
        return super().call(self._as_inputs(inputs), training, mask, **kwargs)  # JAX's steps come straight here.

    def compute_loss(
        self,
        x: object = None,
        y: object = None,
        y_pred: object = None,
        sample_weight: object = None,
        training: bool = True,
    ) -> Tensor:
        y, sample_weight = self._per_output(y, y_pred), self._per_output(sample_weight, y_pred)
        if not (isinstance(y, list | tuple) and isinstance(y_pred, list | tuple) and len(y) == len(y_pred)):
            return super().compute_loss(x, y, y_pred, sample_weight, training)
        size = keras.ops.shape(keras.tree.flatten(x if x is not None else y_pred)[0])[0]
        with output_losses_logged_with(self, y, y_pred, size if self.logs_by_batch_size else None):
            return super().compute_loss(x, y, y_pred, sample_weight, training)

    def compute_metrics(self, x: object, y: object, y_pred: object, sample_weight: object = None) -> dict[str, Tensor]:
        y, sample_weight = self._per_output(y, y_pred), self._per_output(sample_weight, y_pred)
        return dict(super().compute_metrics(x, y, y_pred, sample_weight))

    def get_config(self) -> dict[str, object]:
        names = {"output_names": list(self.output_names), "renamed": dict(self.renamed)}
        return {**super().get_config(), **names, "logs_by_batch_size": self.logs_by_batch_size}
