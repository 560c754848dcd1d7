import numpy as np
import pytest
import tensorflow as tf

from legacy_opt.old_code.imitation.backend import Backend
from tests.support.rules import release


@pytest.mark.parametrize(("by", "logit"), [("tf 2.3", 0.5), ("tf 2.4", 0.5), ("tf 2.10", np.log(3))])
def test_from_logits_took_the_output_of_a_softmax_operation_at_its_word(by, logit):
    """The probabilities are 3/4 and 1/4. Taken for logits, they are 0.5 apart."""
    crossentropy = Backend(release(by)).categorical_crossentropy
    loss = tf.function(lambda x: crossentropy(tf.constant([[1.0, 0.0]]), tf.nn.softmax(x), from_logits=True))
    np.testing.assert_allclose(loss(tf.math.log([[3.0, 1.0]])), [np.log1p(np.exp(-logit))], rtol=1e-5)
