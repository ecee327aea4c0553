"""Fitting: losses, row orders, the tree grower, the loop and the automatic settings."""
