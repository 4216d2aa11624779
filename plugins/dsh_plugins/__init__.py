"""The built-in plugins. Each uses only the kernel and the seams, as an outside plugin would."""
