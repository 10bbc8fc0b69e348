"""A magicgui form for any step's parameters, and for the files that it may be given."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar, get_args, get_origin

from magicgui import widgets
from pydantic.fields import FieldInfo
from qtpy.QtCore import Signal
from qtpy.QtWidgets import QCheckBox, QFormLayout, QVBoxLayout, QWidget

from napari_spem.steps.declaration import Input
from napari_spem.steps.parameters import Parameters, as_text, condition_of, holds

Model = TypeVar("Model", bound=Parameters)


class Form(QWidget, Generic[Model]):
    """Numbers are typed as text, so that none is rounded and a blank can mean "unset"."""

    changed = Signal()
    submitted = Signal()

    def __init__(
        self, model: type[Model], leave_out: Collection[str] = (), files: Sequence[Input] = ()
    ) -> None:
        super().__init__()
        self.model = model
        self.fields: dict[str, Any] = {}  # of the options
        self.file_fields: dict[str, Any] = {}
        self._rows: dict[str, tuple[Any, QFormLayout, str]] = {}  # with the condition for showing
        self._suggested: dict[str, str] = {}
        basic, self._further = compact_form(), compact_form()
        for name, field in model.model_fields.items():
            if name not in leave_out:
                widget = self.fields[name] = _widget_for(field)
                widget.tooltip = field.description
                if isinstance(widget, widgets.LineEdit):
                    widget.native.returnPressed.connect(self.submitted)
                rows = basic if _extra(field)["basic"] else self._further
                self._add_row(name, str(field.title), widget, rows, condition_of(field))

        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(basic)
        self.more, holder = QCheckBox("More options"), QWidget()
        holder.setLayout(self._further)
        holder.hide()
        self.more.toggled.connect(holder.setVisible)
        layout.addWidget(self.more)
        layout.addWidget(holder)
        self._on_change()
        for given in files:
            self.add_file(given)

    def add_file(self, given: Input) -> None:
        field = self.file_fields[given.name] = widgets.FileEdit(nullable=True, tooltip=given.help)
        field.line_edit.native.setPlaceholderText("automatic")
        self._add_row(given.name, given.name.capitalize(), field, self._further, given.when)
        self._on_change()

    def parameters(self) -> Model:
        """Raises `InputError` for a value that is missing or out of range."""
        return self.model.checked(**self.values())

    def values(self) -> dict[str, Any]:
        """The options that are filled in and apply, unchecked."""
        return self._filled_in(self.fields)

    def files(self) -> dict[str, list[Path]]:
        """The same of the files, by input."""
        return {name: [Path(text)] for name, text in self._filled_in(self.file_fields).items()}

    def set_values(self, **values: Any) -> None:
        """Of options and files. Other names are passed over."""
        for name, (widget, _, _) in self._rows.items():
            if name in values:
                is_text = isinstance(widget, widgets.LineEdit)
                widget.value = as_text(values[name]) if is_text else values[name]

    def reset(self) -> None:
        fields = self.model.model_fields.items()
        defaults = {name: None if it.is_required() else it.default for name, it in fields}
        self.set_values(**defaults, **dict.fromkeys(self.file_fields))
        self._suggested = {}

    def suggest(self, values: Mapping[str, Any]) -> None:
        """Set those of its fields that are blank, at their default, or as last suggested."""
        present, fields = self.values(), self.model.model_fields
        for name in values.keys() & self.fields.keys():
            untouched = as_text(fields[name].default), self._suggested.get(name)
            if name not in present or as_text(present[name]) in untouched:
                self.set_values(**{name: values[name]})
                self._suggested[name] = as_text(values[name])

    def set_hint(self, name: str, hint: str) -> None:
        """Say what a blank field stands for."""
        field = self.fields[name] if name in self.fields else self.file_fields[name].line_edit
        field.native.setPlaceholderText(hint)

    def _add_row(self, name: str, title: str, widget: Any, rows: QFormLayout, when: str) -> None:
        widget.changed.connect(self._on_change)
        rows.addRow(title, widget.native)
        self._rows[name] = widget, rows, when

    def _filled_in(self, fields: Mapping[str, Any]) -> dict[str, Any]:
        values = {name: _value_of(it) for name, it in fields.items() if self._applies(name)}
        return {name: value for name, value in values.items() if value != ""}

    def _applies(self, name: str) -> bool:
        return holds(self._rows[name][2], lambda other: self.fields[other].value)

    def _on_change(self) -> None:
        for name, (widget, rows, _) in self._rows.items():
            applies = self._applies(name)
            widget.native.setVisible(applies)
            rows.labelForField(widget.native).setVisible(applies)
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
