"""What every release of standalone Keras could do. Only last layers train, so that no step has a race."""
import json

import keras
import numpy as np
from keras import backend as K
from keras.layers import *
from keras.models import *
from keras.optimizers import *

found = {"version": keras.__version__}
random = np.random.RandomState(0)


def fixed(model):
    model.set_weights([random.uniform(-1, 1, w.shape) for w in model.get_weights()])
    return model


words = np.array([[1, 2, 0], [3, 0, 0], [2, 2, 1], [1, 3, 0]])
labels = np.eye(2)[[0, 1, 1, 0]].astype(np.float)
inputs = Input((3,), dtype="int32")
hidden = GRU(3, trainable=False)(Embedding(4, 2, mask_zero=True, trainable=False)(inputs))
hidden = Lambda(lambda x: K.tanh(3 * x) + 1)(hidden)
model = fixed(Model(inputs, Dense(2, activation="softmax")(hidden)))
model.compile("adadelta", "categorical_crossentropy", metrics=["accuracy", "mae"])
found["names"] = model.metrics_names + [layer.name for layer in model.layers]
found["rate"] = float(K.get_value(model.optimizer.lr))
found["zero weights"] = float(model.test_on_batch(words, labels, np.array([1.0, 0, 0, 0]))[0])
found["losses"] = [float(model.train_on_batch(words, labels)[0]) for _ in range(3)]
model.save("model.h5")
again = load_model("model.h5")
found["reloaded"] = again.predict(words).ravel().tolist()
found["resumed"] = [float(again.train_on_batch(words, labels)[0]) for _ in range(2)]
rebuilt = model_from_json(model.to_json())
rebuilt.load_weights("model.h5")
found["from json"] = rebuilt.predict(words).ravel().tolist()

plain = fixed(Sequential([Dense(2, input_shape=(3,))]))
plain.compile(SGD(lr=0.01, momentum=0.5), "mse")
found["history"] = plain.fit(words, labels, 2, 2, verbose=0, shuffle=False).history["loss"]
found["from yaml"] = model_from_yaml(plain.to_yaml()).count_params() * 1.0
plain.save("plain.h5")
print(json.dumps(found))
