"""What the assistant knows before it asks a model: schema, periods, metrics and verified questions."""
