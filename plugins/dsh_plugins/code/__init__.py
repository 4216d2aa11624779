"""Running the model's own Python."""
