"""LightGBM, and the settings under which no result depends on the number of cores."""

from typing import Any

from xdmsql.errors import XdmError

try:
    import lightgbm
except (ImportError, OSError) as error:
    raise XdmError(
        f"mine model needs LightGBM, which could not be loaded: {error}. Install it with pip install lightgbm, and "
        "the OpenMP library that it uses: libgomp1 on Debian, or brew install libomp on macOS."
    ) from error

__all__ = ["SETTINGS", "lightgbm", "objective"]

SETTINGS = {
    "verbosity": -1,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "metric": "None",
    "histogram_pool_size": 8,  # megabytes
    "feature_pre_filter": False,
    "min_data_in_bin": 1,
    "min_data_in_leaf": 5,
    "min_sum_hessian_in_leaf": 0.25,  # so that n units never make a class much surer than 1 - 1/4n
    "lambda_l2": 1,
    "cat_smooth": 5,
    "min_data_per_group": 10,
    "max_cat_threshold": 256,
}


def objective(class_count: int) -> dict[str, Any]:
    if class_count > 2:
        return {"objective": "multiclass", "num_class": class_count}
    return {"objective": "binary" if class_count else "regression"}
