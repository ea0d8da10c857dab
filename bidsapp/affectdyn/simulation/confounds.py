"""Simulated head motion and tissue signals, in the columns that fMRIPrep gives them."""

import numpy as np
import pandas as pd
from scipy import signal

from affectdyn.extraction.strategies import MOTION6

HEAD_RADIUS = 50.0


def simulate_confounds(
    n_volumes: int, restlessness: float, rng: np.random.Generator
) -> pd.DataFrame:
    """A head that wanders and now and then jerks. At 1, mean displacement is about 0.13 mm."""
    jerks = rng.random((n_volumes, 1)) < 0.015 * restlessness**2
    steps = rng.standard_normal((n_volumes, 6)) * np.where(jerks, 0.18, 0.02 * restlessness)
    position = signal.lfilter([1], [1, -0.9], steps, axis=0)
    displacement = np.r_[np.nan, np.abs(np.diff(position, axis=0)).sum(axis=1)]
    position[:, 3:] /= HEAD_RADIUS

    def fluctuation() -> np.ndarray:
        return signal.lfilter([1], [1, -0.4], rng.standard_normal(n_volumes))

    columns = {"white_matter": 900 + 2 * fluctuation(), "csf": 1200 + 6 * fluctuation()}
    for name, values in zip(MOTION6, position.T, strict=True):
        change = np.r_[np.nan, np.diff(values)]
        columns |= {name: values, f"{name}_derivative1": change}
        columns |= {f"{name}_power2": values**2, f"{name}_derivative1_power2": change**2}
    columns |= {f"{tissue}_comp_cor_{n:02d}": fluctuation() for tissue in "wc" for n in range(5)}
    columns |= {"framewise_displacement": displacement, "std_dvars": 0.9 + displacement}
    return pd.DataFrame(
        columns | {"non_steady_state_outlier00": np.eye(1, n_volumes, dtype=int)[0]}
    )
