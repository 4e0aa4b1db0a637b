"""ERP AI beside the usual agent loop: `python -m benchmarks.agents --help`."""
