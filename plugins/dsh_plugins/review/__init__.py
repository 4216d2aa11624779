"""What changed, why, and whether it was checked. All of it comes from the log."""
