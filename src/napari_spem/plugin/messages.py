"""Telling a person of bad input in one line."""

import sys

from napari.utils.notifications import Notification, NotificationSeverity, notification_manager


def report(message: str) -> None:
    """Show it in the viewer and in the terminal."""
    plain = message.replace("<", "<\u2060")  # or Qt would take a file's name for HTML
    notification_manager.dispatch(Notification(plain, NotificationSeverity.ERROR))
    print(f"spem: {message}", file=sys.stderr)
