"""The `tensorflow_addons` package that old code imports."""

from legacy_opt import addons
from legacy_opt.addons.common import register
from legacy_opt.loading import changed_layers, dropped_layers
from legacy_opt.old_code.proxy import Proxy


@register
class GroupNormalization(changed_layers.AddonsGroupNormalization):
    def __init__(self, groups: int | None = None, *args: object, **kwargs: object) -> None:
        if groups is None:
            raise TypeError(
                "The default of `groups` was 2 in early Addons, and 32 later. Pass the one of your release."
            )
        super().__init__(groups, *args, **kwargs)


@register
class InstanceNormalization(GroupNormalization):
    def __init__(self, **kwargs: object) -> None:
        super().__init__(**kwargs | {"groups": -1})  # type: ignore[arg-type]


@register
class SpectralNormalization(dropped_layers.SpectralNormalization):
    pass


def tensorflow_addons() -> Proxy:
    layers = Proxy(
        "tensorflow_addons.layers",
        addons.layers,
        FilterResponseNormalization=dropped_layers.FilterResponseNormalization,
        GroupNormalization=GroupNormalization,
        InstanceNormalization=InstanceNormalization,
        SpectralNormalization=SpectralNormalization,
    )
    return Proxy(
        "tensorflow_addons",
        optimizers=Proxy("tensorflow_addons.optimizers", addons),
        activations=Proxy("tensorflow_addons.activations", addons.activations),
        layers=layers,
        losses=Proxy("tensorflow_addons.losses", addons.losses),
        metrics=Proxy("tensorflow_addons.metrics", addons.metrics),
    )
