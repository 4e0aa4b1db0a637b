"""SQL written by a model or a user, made safe to run. `pipeline` has the passes in order."""
