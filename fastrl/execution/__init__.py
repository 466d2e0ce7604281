"""Running trials: cutting work into tasks, and doing those on threads, a Dask cluster or a GPU."""
