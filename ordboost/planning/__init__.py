"""From a dataset and a request to a plan, and the sequence of a whole fit."""
