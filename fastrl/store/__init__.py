"""Where results are held: in memory, or as Parquet chunks beside a manifest, which can be resumed and extended."""

from fastrl.store.store import Store, open_run, recorded_metrics

__all__ = ["Store", "open_run", "recorded_metrics"]
