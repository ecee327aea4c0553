"""The byte columns that trees split on: bins, levels, target statistics and combinations."""
