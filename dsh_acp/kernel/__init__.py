"""Plugins, their services, and the config that arranges them. Nothing here knows of agents."""

from dsh_acp.kernel.context import Context, Next
from dsh_acp.kernel.errors import ConfigError, Failure, did_you_mean
from dsh_acp.kernel.layers import Layer, Row, merge
from dsh_acp.kernel.plugin import COMPANIONS, Plugin
from dsh_acp.kernel.points import Point, Question
from dsh_acp.kernel.registry import Registry
from dsh_acp.kernel.scope import Closing, Scope
from dsh_acp.kernel.settings import Table

__all__ = [
    "COMPANIONS",
    "Closing",
    "ConfigError",
    "Context",
    "Failure",
    "Layer",
    "Next",
    "Plugin",
    "Point",
    "Question",
    "Registry",
    "Row",
    "Scope",
    "Table",
    "did_you_mean",
    "merge",
]
