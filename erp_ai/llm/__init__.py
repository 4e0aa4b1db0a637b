"""Talking to any OpenAI-compatible model."""
