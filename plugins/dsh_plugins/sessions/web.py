"""The former name of `dsh_plugins.web.page`, which a config may still hold in `use`."""

from dsh_plugins.web.page import apply, needs, provides, wants

__all__ = ["apply", "needs", "provides", "wants"]
