"""Problems with states that are stepped by code, and have no tables."""
