"""Imports TensorFlow without its log messages, and restricts it to one CPU thread."""

import os

from cudlog.system.stderr import suppress_native_stderr

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ["KERAS_BACKEND"] = "tensorflow"
with suppress_native_stderr():
    import keras
    import tensorflow as tf

# The network is too small to gain much from threads. With one thread, a seed gives the same
# model on any number of cores. Cross-validation uses the other cores for other folds.
tf.config.threading.set_intra_op_parallelism_threads(1)
tf.config.threading.set_inter_op_parallelism_threads(1)
tf.config.set_visible_devices([], "GPU")

__all__ = ["keras", "tf"]
