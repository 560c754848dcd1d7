from modern_opt.compat.registry import register
from modern_opt.compat.shared import Shared
from modern_opt.core.keras_private import keeping_the_phase


@register
class FixedPhase(Shared):
    """Calls `layer` with `training=fixed_training`, and leaves the phase of the layers after it alone.

    In Keras 3.16, `base(x, training=False)` also turns off each Dropout that runs after `base`.
    """

    def call(self, inputs: object, fixed_training: bool | None = None, **kwargs: object) -> object:
        if fixed_training is None:
            return self.layer(inputs, **kwargs)
        with keeping_the_phase(self):
            return self.layer(inputs, **kwargs | {"training": fixed_training})

    def compute_output_spec(self, inputs: object, fixed_training: bool | None = None, **kwargs: object) -> object:
        return self.layer(inputs, **kwargs)
