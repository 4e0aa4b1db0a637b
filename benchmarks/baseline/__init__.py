"""The usual agent loop for ERPNext, to measure against. Frozen: a change here voids every published comparison."""
