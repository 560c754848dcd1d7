"""A training script as people wrote them in 2018. On Keras 2.2.4, it wrote `waves_2018.h5` and `waves_2018.npz`.

Today it runs unmodified with: keras-migrate run examples/train_2018.py NAME
"""

import sys

import numpy as np
from keras import backend as K
from keras.layers.core import Dense, Lambda
from keras.layers.recurrent import LSTM
from keras.models import Sequential
from keras.optimizers import Adam
from keras.utils import np_utils

name = sys.argv[1] if len(sys.argv) > 1 else "waves"

# Tell three frequencies apart, under noise and an offset.
np.random.seed(0)
kinds = np.random.randint(0, 3, 256)
angles = (0.4 + 0.3 * kinds[:, None]) * np.arange(16) + np.random.uniform(0, 6.3, (256, 1))
x = (np.sin(angles) + np.random.normal(0, 0.3, angles.shape) + np.random.normal(0, 2, (256, 1)))[..., None]
t = np_utils.to_categorical(kinds)

model = Sequential()
model.add(Lambda(lambda x: x - K.mean(x, axis=1, keepdims=True), input_shape=(16, 1), name="center"))
model.add(LSTM(12, name="lstm"))
model.add(Dense(3, activation="softmax", name="kind"))
model.compile(Adam(lr=0.01, decay=1e-3), "categorical_crossentropy", metrics=["accuracy"])
model.fit(x, t, epochs=5, verbose=2)

model.save(name + ".h5")
np.savez(name + ".npz", x0=x.astype("float32"), t0=t, y0=model.predict(x))
