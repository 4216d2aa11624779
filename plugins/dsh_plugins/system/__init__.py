"""The machine: its files, programs and network."""
