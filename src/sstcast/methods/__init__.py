"""Forecast methods. Each takes its settings in the constructor, and has `fit` and `predict`."""
