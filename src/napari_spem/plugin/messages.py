"""Telling a person of bad input in one line."""

import sys

from napari.utils.notifications import Notification, NotificationSeverity, notification_manager


def report(message: str) -> None:
    """Show it in the viewer and in the terminal."""
    notification_manager.dispatch(Notification(message, NotificationSeverity.ERROR))
    print(f"spem: {message}", file=sys.stderr)
