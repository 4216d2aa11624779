"""What plugins agree on: one module for each service, with its data types and pipeline points."""
