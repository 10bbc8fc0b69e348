"""A sortable gallery of particles. A click goes to that particle on its micrograph."""

from pathlib import Path
from typing import Any

from qtpy.QtCore import QSize, Qt
from qtpy.QtWidgets import (
    QCheckBox,
    QComboBox,
    QFileDialog,
    QHBoxLayout,
    QListView,
    QPushButton,
    QVBoxLayout,
    QWidget,
)

from napari_spem.data import Particles
from napari_spem.errors import InputError
from napari_spem.io.particles import read_particles
from napari_spem.plugin.images import unwrapped
from napari_spem.plugin.locating import Locator
from napari_spem.plugin.recent import latest_particles
from napari_spem.plugin.tasks import Task
from napari_spem.plugin.widgets.gallery_model import TILE_PX, GalleryModel
from napari_spem.plugin.widgets.labels import StatusLabel


class Gallery(QWidget):
    def __init__(self, napari_viewer: Any, can_open: bool = True) -> None:
        super().__init__()
        self.model, self.task = GalleryModel(), Task(self)
        self._viewer = unwrapped(napari_viewer)
        self.locator = Locator(self._viewer)
        self.column, self.descending, self.status = QComboBox(), QCheckBox("Reverse"), StatusLabel()
        self.column.setSizeAdjustPolicy(
            QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon
        )
        self.view = QListView()
        self.view.setViewMode(QListView.ViewMode.IconMode)
        self.view.setMovement(QListView.Movement.Static)
        self.view.setResizeMode(QListView.ResizeMode.Adjust)
        # Both keep Qt from asking for every tile, or laying them all out, before it draws one.
        self.view.setUniformItemSizes(True)
        self.view.setLayoutMode(QListView.LayoutMode.Batched)
        self.view.setBatchSize(5000)
        self.view.setGridSize(QSize(TILE_PX + 6, TILE_PX + 24))
        self.view.setTextElideMode(Qt.TextElideMode.ElideLeft)
        self.view.setMinimumHeight(2 * (TILE_PX + 26))
        self.view.setModel(self.model)

        layout, row = QVBoxLayout(self), QHBoxLayout()
        if can_open:
            button = QPushButton("Open particles…")
            button.clicked.connect(self._choose_file)
            layout.addWidget(button)
        else:
            layout.setContentsMargins(0, 0, 0, 0)
        row.addWidget(self.column, 1)
        row.addWidget(self.descending)
        layout.addLayout(row)
        layout.addWidget(self.view, 1)
        layout.addWidget(self.status)

        self.column.activated.connect(self._sort)
        self.descending.toggled.connect(self._sort)
        self.view.clicked.connect(self._go_to)
        self.view.activated.connect(self._go_to)
        self.task.failed.connect(self.status.show_error)

    def open(self, path: Path) -> None:
        latest_particles[self._viewer] = path
        self.status.setText(f"Reading {path}…")
        self.task.start(lambda _: read_particles(path), self.show_particles)

    def show_particles(self, particles: Particles) -> None:
        self.column.clear()
        self.column.addItem("In the file's order")
        for label in particles.table:
            self.column.addItem(f"By {label}", label)
        self.descending.setChecked(False)
        self.model.show_particles(particles)
        self.status.setText(f"{len(particles):,} images of {particles.images.shape[-1]} pixels")

    def _choose_file(self) -> None:
        path, _ = QFileDialog.getOpenFileName(self, "Open particles", "", "Particles (*.star *.cs)")
        if path:
            self.open(Path(path))

    def _sort(self) -> None:
        if len(self.model.order):
            self.model.sort_by(self.column.currentData(), self.descending.isChecked())

    def _go_to(self, index: Any) -> None:
        try:
            self.locator.go_to(self.model.particles, int(self.model.order[index.row()]))
        except InputError as error:
            self.status.show_error(str(error))
