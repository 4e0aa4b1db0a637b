"""The cost of each sale, as the ledgers charged it. `reader.CostReader` is the entry point."""
