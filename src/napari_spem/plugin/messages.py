"""Telling a person something in one line."""

import re
import sys

from napari.utils.notifications import Notification, NotificationSeverity, notification_manager


def report(message: str) -> None:
    """Show it in the viewer and in the terminal."""
    message = without_flags(message)
    _notify(message, NotificationSeverity.ERROR)
    print(f"spem: {message}", file=sys.stderr)


def tell(message: str) -> None:
    """Of something that was done for them."""
    _notify(message, NotificationSeverity.INFO)


def as_sentence(remark: str) -> str:
    return f"{remark[0].upper()}{remark[1:]}."


def without_flags(message: str) -> str:
    """A step's message may name a command's flag, as in "(--box)", which a window has not."""
    return re.sub(r" \(--[a-z-]+\)", "", message)


def _notify(message: str, severity: NotificationSeverity) -> None:
    plain = message.replace("<", "<\u2060")  # or Qt would take a file's name for HTML
    notification_manager.dispatch(Notification(plain, severity))
