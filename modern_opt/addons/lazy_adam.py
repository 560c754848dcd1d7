from keras import ops

from modern_opt.core.base import register
from modern_opt.core.rule import Slots, Terms
from modern_opt.core.types import Rate, Tensor
from modern_opt.optimizers.adam import Adam


@register("modern_opt.addons")
class LazyAdam(Adam):
    """Adam under which the rows of an embedding that a batch does not use keep their weights and moments.

    As in Addons, `amsgrad` has no effect on an embedding. It takes the arguments of `modern_opt.Adam`.
    """

    def __init__(self, learning_rate: Rate = 0.001, *args: float, sparse_rows: bool = True, **kwargs: object) -> None:
        super().__init__(learning_rate, *args, sparse_rows=sparse_rows, **kwargs)  # type: ignore[arg-type]

    def rule(self, c: Terms, w: Tensor, g: Tensor, slots: Slots) -> Tensor:
        if not (self.amsgrad and c.is_table):
            return super().rule(c, w, g, slots)
        m, _ = self.advance_moments(g, slots)
        return w - c.step_size * m / (ops.sqrt(slots.velocity) + self.epsilon)

    def skips_absent_rows(self) -> bool:
        return self.sparse_rows
