import keras
from keras import ops

from modern_opt.addons.registry import register
from modern_opt.core.types import Tensor


@register
class CohenKappa(keras.metrics.Metric):
    """How far the predicted classes agree with the true ones beyond chance (Cohen 1960, 1968).

    Args:
        num_classes: With 2, the output is one probability.
        weightage: None counts all mistakes alike; `linear` and `quadratic` go by the distance of the classes.
        sparse_labels: Whether the targets are numbers of classes, and not one-hot.
        regression: Whether the output is a number that rounds to its class.
    """

    def __init__(
        self,
        num_classes: int,
        weightage: str | None = None,
        sparse_labels: bool = False,
        regression: bool = False,
        **kwargs: object,
    ) -> None:
        super().__init__(**kwargs)
        self.num_classes, self.weightage = num_classes, weightage
        self.sparse_labels, self.regression = sparse_labels, regression
        self.counts = self.add_variable((num_classes, num_classes), "zeros", name="counts")

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor | None = None) -> None:
        if self.num_classes == 2:
            y_pred = ops.greater(y_pred, 0.5)
        else:
            y_true = y_true if self.sparse_labels else ops.argmax(y_true, 1)
            y_pred = ops.round(ops.abs(y_pred)) if self.regression else ops.argmax(y_pred, -1)
        given, found = (ops.one_hot(ops.ravel(ops.cast(y, "int32")), self.num_classes) for y in (y_true, y_pred))
        if sample_weight is not None:
            found = found * ops.reshape(ops.cast(sample_weight, found.dtype), (-1, 1))
        self.counts.assign_add(ops.matmul(ops.transpose(given), found))

    def result(self) -> Tensor:
        classes = ops.arange(self.num_classes, dtype=self.dtype)
        apart = ops.abs(classes[:, None] - classes)
        costs = {None: ops.sign(apart), "linear": apart, "quadratic": apart * apart}[self.weightage]
        expected = ops.sum(costs * ops.outer(ops.sum(self.counts, 1), ops.sum(self.counts, 0))) / ops.sum(self.counts)
        return ops.where(ops.isnan(expected), 0.0, 1 - ops.sum(costs * self.counts) / expected)

    def get_config(self) -> dict[str, object]:
        keys = ("num_classes", "weightage", "sparse_labels", "regression")
        return {**super().get_config(), **{key: getattr(self, key) for key in keys}}
