"""Ordered gradient boosting on raw tables."""
