"""Telling a person something in one line."""

import sys

from napari.utils.notifications import Notification, NotificationSeverity, notification_manager


def report(message: str) -> None:
    """Show it in the viewer and in the terminal."""
    _notify(message, NotificationSeverity.ERROR)
    print(f"spem: {message}", file=sys.stderr)


def tell(message: str) -> None:
    """Of something that was done for them."""
    _notify(message, NotificationSeverity.INFO)


def _notify(message: str, severity: NotificationSeverity) -> None:
    plain = message.replace("<", "<\u2060")  # or Qt would take a file's name for HTML
    notification_manager.dispatch(Notification(plain, severity))
