"""The parts of tf.contrib that users of Keras imported."""
import json

import numpy as np
import tensorflow as tf
from tensorflow.contrib import opt
from tensorflow.contrib.opt import LazyAdamOptimizer

found = {}
random = np.random.RandomState(0)
start, gradients = random.uniform(-1, 1, (4, 2)).astype("float32"), random.uniform(-1, 1, (3, 4, 2))
ROWS = [[0, 1, 1, 3], [2, 2, 1, 1], [0, 0, 0, 3]]
makers = {
    "AdaMax": lambda: opt.AdaMaxOptimizer(0.1),
    "AdamW": lambda: opt.AdamWOptimizer(0.05, 0.1),
    "LARS": lambda: opt.LARSOptimizer(0.5, weight_decay=0.1, eeta=0.1),
    "LARS with Nesterov": lambda: opt.LARSOptimizer(0.5, use_nesterov=True, skip_list=["skipped"]),
    "LazyAdam": lambda: LazyAdamOptimizer(0.1),
    "MomentumW": lambda: opt.MomentumWOptimizer(0.05, 0.1, 0.9),
    "Nadam": lambda: opt.NadamOptimizer(0.1),
    "RMSPropW": lambda: opt.extend_with_decoupled_weight_decay(tf.train.RMSPropOptimizer)(0.05, learning_rate=0.1),
}
for name, make in sorted(makers.items()):
    for resource in (False, True):
        with tf.Graph().as_default(), tf.Session() as session:
            weights = [tf.Variable(start, name=role, use_resource=resource) for role in ("dense", "skipped", "table")]
            gradient, rows = tf.placeholder("float32", (4, 2)), tf.placeholder("int32", (4,))
            sparse = tf.IndexedSlices(gradient, rows, tf.constant([4, 2]))
            step = make().apply_gradients(zip([gradient, gradient, sparse], weights))
            session.run(tf.global_variables_initializer())
            for values, indices in zip(gradients, ROWS):
                session.run(step, {gradient: values, rows: indices})
            found["%s, resource=%s" % (name, resource)] = np.ravel(session.run(weights)).tolist()

images = tf.constant(random.uniform(0, 1, (2, 3, 4, 1)), "float32")
scores = tf.constant([0.1, 0.6, 0.7, 0.9])
tensors = {
    "rotate": tf.contrib.image.rotate(images, [0.4, -1.0], "BILINEAR"),
    "translate": tf.contrib.image.translate(images[0], [1, -1]),
    "l2": tf.contrib.layers.l2_regularizer(0.5)(scores),
    "auc": tf.contrib.metrics.streaming_auc(scores, tf.constant([0, 1, 0, 1]))[1],
    "spread": tf.round(20 * tf.keras.backend.std(tf.contrib.layers.variance_scaling_initializer()((2, 200000)))),
}
with tf.Session() as session:
    session.run(tf.local_variables_initializer())
    found.update({name: np.ravel(value).tolist() for name, value in session.run(tensors).items()})
print(json.dumps(found))
