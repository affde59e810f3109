"""Choosing the backend that the settings name."""

from thresher._backends.protocol import Backend
from thresher._settings import Settings


def open_backend(settings: Settings, scratch: str) -> Backend:
    """`scratch` is the driver's own scratch folder."""
    if settings.cluster.inline:
        from thresher._backends.inline import InlineBackend

        return InlineBackend(settings, scratch)
    if settings.cluster.local:
        from thresher._backends.local.backend import LocalBackend

        return LocalBackend(settings, scratch)
    from thresher._backends.ray import connect

    return connect(settings, scratch)
