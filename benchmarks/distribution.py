"""One optimizer step on ResNet-50's tensors, mirrored over two devices. Without two GPUs, the CPU stands for both."""

import tensorflow as tf

import modern_opt
from benchmarks.measuring import heading, row
from benchmarks.steps import fused, make_step, milliseconds, stock
from benchmarks.tensors import resnet_shapes

OPTIMIZERS = {
    "stock Keras 3 Adam": (stock.Adam, None),
    "Adam": (modern_opt.Adam, 1.2),
    "OptimizerWrapper(stock Adam)": (lambda: modern_opt.OptimizerWrapper(stock.Adam()), 1.2),
    "LARSOptimizer": (lambda: modern_opt.LARSOptimizer(exclude=["_bn", "bias"]), 1.2),
    "addons.LAMB": (modern_opt.addons.LAMB, None),
}


def _strategy() -> tf.distribute.Strategy:
    if len(tf.config.list_physical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    cpu = tf.config.list_physical_devices("CPU")[0]
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
    return tf.distribute.MirroredStrategy(["CPU:0", "CPU:1"])


def main() -> None:
    heading("One step on ResNet-50 under MirroredStrategy, against tf_keras's fused Adam there")
    strategy, shapes = _strategy(), resnet_shapes()
    with strategy.scope():
        steps = {name: make_step(make(), shapes) for name, (make, _) in OPTIMIZERS.items()}
        steps["peer"] = make_step(fused.Adam(), shapes)
    times = milliseconds(steps)
    for name, (_, target) in OPTIMIZERS.items():
        row(name, times[name], times["peer"], "ms", target)


if __name__ == "__main__":
    main()
