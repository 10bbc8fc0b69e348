"""A magicgui form for any step's parameters."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar, get_args, get_origin

from magicgui import widgets
from pydantic.fields import FieldInfo
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QCheckBox, QFormLayout, QVBoxLayout, QWidget

from napari_spem.steps.parameters import Parameters, as_text, condition_of

Model = TypeVar("Model", bound=Parameters)


class Form(QWidget, Generic[Model]):
    """Numbers are typed as text, so that none is rounded and a blank can mean "unset"."""

    changed = Signal()
    submitted = Signal()

    def __init__(self, model: type[Model], leave_out: Collection[str] = ()) -> None:
        super().__init__()
        self.model = model
        self.fields: dict[str, Any] = {}
        self._rows: dict[str, QFormLayout] = {}
        basic, self.further = compact_form(), compact_form()
        for name, field in model.model_fields.items():
            if name not in leave_out:
                widget = self.fields[name] = _widget_for(field)
                widget.tooltip = field.description
                widget.changed.connect(self._on_change)
                if isinstance(widget, widgets.LineEdit):
                    widget.native.returnPressed.connect(self.submitted)
                self._rows[name] = basic if _extra(field)["basic"] else self.further
                self._rows[name].addRow(field.title, widget.native)

        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(basic)
        self.more, holder = QCheckBox("More options"), QWidget()
        holder.setLayout(self.further)
        holder.hide()
        self.more.toggled.connect(holder.setVisible)
        layout.addWidget(self.more)
        layout.addWidget(holder)
        self._on_change()

    def parameters(self) -> Model:
        """Raises `InputError` for a value that is missing or out of range."""
        return self.model.checked(**self.values())

    def values(self) -> dict[str, Any]:
        """What is filled in and applies, unchecked."""
        values = {
            name: _value_of(widget) for name, widget in self.fields.items() if self._applies(name)
        }
        return {name: value for name, value in values.items() if value != ""}

    def set_values(self, **values: Any) -> None:
        for name in [name for name in self.fields if name in values]:
            widget, value = self.fields[name], values[name]
            widget.value = as_text(value) if isinstance(widget, widgets.LineEdit) else value

    def reset(self) -> None:
        fields = self.model.model_fields.items()
        self.set_values(**{name: None if it.is_required() else it.default for name, it in fields})

    def fill_untouched(self, values: Mapping[str, Any]) -> None:
        """Set those of its fields that are blank, or still at their default."""
        present, fields = self.values(), self.model.model_fields
        for name in values.keys() & self.fields.keys():
            if name not in present or as_text(present[name]) == as_text(fields[name].default):
                self.set_values(**{name: values[name]})

    def set_hint(self, name: str, hint: str) -> None:
        """What a blank field stands for."""
        self.fields[name].native.setPlaceholderText(hint)

    def _applies(self, name: str) -> bool:
        other, values = condition_of(self.model.model_fields[name])
        return other not in self.fields or self.fields[other].value in values

    def _on_change(self) -> None:
        for name, widget in self.fields.items():
            applies = self._applies(name)
            widget.native.setVisible(applies)
            self._rows[name].labelForField(widget.native).setVisible(applies)
        self.changed.emit()


def compact_form() -> QFormLayout:
    layout = QFormLayout()
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
    return layout


def _widget_for(field: FieldInfo) -> Any:
    if get_origin(field.annotation) is Literal:
        return widgets.ComboBox(choices=get_args(field.annotation), value=field.default)
    if field.annotation is bool:
        return widgets.CheckBox(value=field.default)
    if Path in (field.annotation, *get_args(field.annotation)):
        return widgets.FileEdit(nullable=True)
    widget = widgets.LineEdit(value="" if field.is_required() else as_text(field.default))
    widget.native.setPlaceholderText("needed" if field.is_required() else "automatic")
    return widget


def _value_of(widget: Any) -> Any:
    value = widget.line_edit.value if isinstance(widget, widgets.FileEdit) else widget.value
    return value.strip() if isinstance(value, str) else value


def _extra(field: FieldInfo) -> Any:
    return field.json_schema_extra
