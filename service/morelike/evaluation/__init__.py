"""Simulated sessions on labelled pictures, for presets and baselines."""
