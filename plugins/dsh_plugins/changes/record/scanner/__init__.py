"""The process that follows one folder, keeps its files, and tells what changed.

It is apart from the agent, so that scanning never holds up the editor. To start quickly, it imports
neither the kernel nor the seams.

`scanner` answers each of the `messages`. `tree` follows the names, and `watcher` tells it where to
scan. `copier` keeps the contents, `repository` keeps git's history, and `manifest` writes down what
is known, for the next process. `expiry` bounds the store.
"""
