"""Measuring what a trained model knows."""
