"""Keras took over the F-scores, with other arguments."""

import numpy as np
import tensorflow as tf
from tf_keras import backend, metrics

from legacy_opt.addons.common import register


class _Counting(metrics.Metric):
    def reset_state(self) -> None:
        """In a graph, a bare `assign` would never run."""
        backend.batch_set_value([(variable, np.zeros(variable.shape)) for variable in self.variables])


@register
class FBetaScore(_Counting, metrics.FBetaScore):
    def __init__(
        self,
        num_classes: int,
        average: str | None = None,
        beta: float = 1.0,
        threshold: float | None = None,
        name: str = "fbeta_score",
        dtype: str | None = None,
    ) -> None:
        super().__init__(average, beta, threshold, name, dtype)
        self.given_classes = num_classes
        self.build((None, num_classes), (None, num_classes))  # In a graph, the targets have no known shape.

    def get_config(self) -> dict[str, object]:
        return {**super().get_config(), "num_classes": self.given_classes}


@register
class F1Score(FBetaScore):
    def __init__(
        self,
        num_classes: int,
        average: str | None = None,
        threshold: float | None = None,
        name: str = "f1_score",
        dtype: str | None = None,
    ) -> None:
        super().__init__(num_classes, average, 1.0, threshold, name, dtype)

    def get_config(self) -> dict[str, object]:
        return {key: value for key, value in super().get_config().items() if key != "beta"}


@register
class CohenKappa(_Counting):
    def __init__(
        self,
        num_classes: int,
        name: str = "cohen_kappa",
        weightage: str | None = None,
        sparse_labels: bool = False,
        regression: bool = False,
        dtype: str | None = None,
    ) -> None:
        super().__init__(name, dtype)
        self.num_classes, self.weightage = num_classes, weightage
        self.sparse_labels, self.regression = sparse_labels, regression
        self.counts = self.add_weight("conf_mtx", (num_classes, num_classes), initializer="zeros")

    def update_state(self, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: tf.Tensor | None = None) -> tf.Variable:
        if self.num_classes == 2:
            y_pred = y_pred > 0.5
        else:
            y_true = y_true if self.sparse_labels else tf.argmax(y_true, 1)
            y_pred = tf.round(tf.abs(y_pred)) if self.regression else tf.argmax(y_pred, -1)
        given, found = (tf.reshape(tf.cast(y, tf.int64), [-1]) for y in (y_true, y_pred))
        weights = None if sample_weight is None else tf.reshape(sample_weight, [-1])
        return self.counts.assign_add(tf.math.confusion_matrix(given, found, self.num_classes, weights, self.dtype))

    def result(self) -> tf.Tensor:
        classes = tf.range(self.num_classes, dtype=self.dtype)
        apart = tf.abs(classes[:, None] - classes)
        costs = {None: tf.sign(apart), "linear": apart, "quadratic": apart**2}[self.weightage]
        by_chance = tf.reduce_sum(self.counts, 0)[:, None] * tf.reduce_sum(self.counts, 1)
        expected = tf.reduce_sum(costs * by_chance) / tf.reduce_sum(self.counts)
        return tf.where(tf.math.is_nan(expected), 0.0, 1 - tf.reduce_sum(costs * self.counts) / expected)

    def get_config(self) -> dict[str, object]:
        keys = ("num_classes", "weightage", "sparse_labels", "regression")
        return {**super().get_config(), **{key: getattr(self, key) for key in keys}}


@register
class RSquare(_Counting, metrics.R2Score):
    def __init__(
        self, name: str = "r_square", dtype: str | None = None, multioutput: str = "uniform_average", **_: object
    ) -> None:
        kinds = {"raw_values": None, "variance_weighted": "variance_weighted_average"}
        super().__init__(kinds.get(multioutput, multioutput), name=name, dtype=dtype)
        self.multioutput = multioutput

    def update_state(self, y_true: tf.Tensor, y_pred: tf.Tensor, sample_weight: tf.Tensor | None = None) -> None:
        y_true = tf.reshape(y_true, (-1, y_pred.shape[-1]))  # In a graph, the targets have no known shape.
        super().update_state(y_true, y_pred, sample_weight)

    def get_config(self) -> dict[str, object]:
        return {"name": self.name, "dtype": self.dtype, "multioutput": self.multioutput}
