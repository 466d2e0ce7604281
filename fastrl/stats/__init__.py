"""Intervals, ties and scores, as functions of arrays and frames."""
