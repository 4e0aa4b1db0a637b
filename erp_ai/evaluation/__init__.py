"""Measures a model on a file of questions: see docs/evaluation.md."""
