"""Turning a finished answer into steps that can run again, on another day and for another reader, with no model."""
