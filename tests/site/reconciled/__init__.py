"""What ERPNext's own reports show for the benchmark's `reconciled` questions, by id."""
