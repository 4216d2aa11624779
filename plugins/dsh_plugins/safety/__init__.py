"""What a call may do, and what it can reach."""
