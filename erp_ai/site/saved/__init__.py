"""Saved questions, their schedules, and telling users of work that was done while they were away."""
