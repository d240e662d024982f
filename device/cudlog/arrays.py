"""Type aliases for NumPy arrays."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type BoolArray = NDArray[np.bool_]
type Float32Array = NDArray[np.float32]
type Float64Array = NDArray[np.float64]
type FloatArray = NDArray[np.floating[Any]]
type IndexArray = NDArray[np.intp]
type SampleArray = NDArray[np.int16] | NDArray[np.float32]
"""Audio samples: int16, or float32 with full scale at 1."""
type StructuredArray = NDArray[Any]
"""An array with named fields."""
