"""The denoising widget."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from qtpy.QtCore import QTimer
from qtpy.QtWidgets import QCheckBox

from napari_spem.algorithms.denoise.linear import fit_power_law
from napari_spem.data import Micrograph, Stack
from napari_spem.errors import InputError
from napari_spem.plugin.images import image_to_layer, layer_to_image
from napari_spem.plugin.preview import Preview, visible_part
from napari_spem.plugin.tasks import Task
from napari_spem.plugin.widgets.plots import Plot
from napari_spem.plugin.widgets.step import StepWidget
from napari_spem.previews import figures
from napari_spem.runtime.progress import Progress
from napari_spem.steps import denoise
from napari_spem.steps.denoise import DenoiseParameters, Denoiser

_SETTLE_MS = 150


class DenoiseWidget(StepWidget):
    def __init__(self, napari_viewer: Any) -> None:
        super().__init__(napari_viewer, denoise.STEP, "Denoise", leave_out=["seed"])
        self.micrograph = self.add_micrograph_input(stacks_too=True)
        self.live = QCheckBox("Preview what is on screen")
        self.scales, self.spectrum = Plot(), Plot()
        for widget in self.live, self.scales, self.spectrum:
            self.displays.addWidget(widget)

        self.preview, self._previewing = Preview(self.viewer), Task(self)
        self._denoiser: Denoiser | None = None  # as measured on the chosen layer
        self._has_spectrum = False
        self._settling = QTimer(self, singleShot=True, interval=_SETTLE_MS)
        self._settling.timeout.connect(self._update_preview)
        self._previewing.failed.connect(self.status.setText)
        camera, dims = self.viewer.scene.camera, self.viewer.dims
        for event in camera.events.center, camera.events.zoom, dims.events.current_step:
            event.connect(self._schedule)
        for signal in self.form.changed, self.micrograph.currentIndexChanged, self.live.toggled:
            signal.connect(self._schedule)
        self.micrograph.currentIndexChanged.connect(self._forget)
        self.live.setChecked(True)

    @property
    def busy(self) -> bool:
        return self.task.busy or self._previewing.busy or self._settling.isActive()

    def run(self, parameters: DenoiseParameters) -> None:
        layer = self.micrograph.required()
        image = layer_to_image(layer)

        def denoise_all(progress: Progress) -> Any:
            result = denoise.run(image, parameters, progress)
            return image_to_layer(replace(result, name=f"{layer.name} denoised"), smooth=False)

        def show(layer_data: Any) -> None:
            self.live.setChecked(False)
            self.preview.remove()
            self.add_image(layer_data, over=layer)

        self.task.start(denoise_all, show)

    def hideEvent(self, event: Any) -> None:
        if not event.spontaneous():  # closed, not minimised
            self.live.setChecked(False)

    def _forget(self) -> None:
        self._previewing.cancel()
        self._denoiser, self._has_spectrum = None, False

    def _schedule(self) -> None:
        self._settling.start()

    def _update_preview(self) -> None:
        layer = self.micrograph.layer
        self._previewing.cancel()
        if layer is None or not self.live.isChecked():
            self.preview.remove()
            return
        try:
            parameters = self.form.parameters()
        except InputError as error:  # a number half typed, perhaps
            self.status.setText(str(error))
            return
        self.status.clear()
        image, (index, region) = layer_to_image(layer), visible_part(self.viewer, layer)
        known: Denoiser | DenoiseParameters = parameters
        if self._denoiser and self._denoiser.parameters == parameters:
            known = self._denoiser
        job = partial(_preview, image, known, (*index, *region), not self._has_spectrum)
        self._previewing.start(job, partial(self._show_preview, layer, region))

    def _show_preview(self, layer: Any, region: tuple[slice, ...], outcome: Any) -> None:
        denoiser, layer_data, spectrum = outcome
        if layer not in self.viewer.layers:
            return
        self._denoiser = denoiser
        self.preview.show(layer_data, layer, region)
        unit, pixel = ("Å", denoiser.pixel_size) if denoiser.pixel_size else ("px", 1.0)
        self._show_scales(denoiser, unit, pixel)
        if spectrum:
            self._show_spectrum(spectrum, unit, pixel)

    def _show_scales(self, denoiser: Denoiser, unit: str, pixel: float) -> None:
        widths = 3 * pixel * 2.0 ** np.arange(len(denoiser.signal))
        # A logarithmic axis cannot show a variance of nothing.
        shown = denoiser.signal > 1e-5 * denoiser.signal.max(initial=0)
        curves = {
            "signal": (widths[shown], denoiser.signal[shown]),
            "noise": (widths, denoiser.noise),
        }
        if shown.any():
            self.scales.paint(figures.draw_curves, f"Scale ({unit})", "Variance", curves, True)
        else:
            self.scales.hide()

    def _show_spectrum(self, spectrum: tuple[Any, Any], unit: str, pixel: float) -> None:
        frequencies, power = spectrum
        exponent, line = fit_power_law(frequencies, power)
        k, self._has_spectrum = frequencies / pixel, True
        curves = {"image": (k, power), f"power law, {exponent:.2f}": (k, line)}
        x_label = f"Frequency (1/{unit})"
        self.spectrum.paint(figures.draw_curves, x_label, "Power", curves, len(k) > 0)


def _preview(
    image: Micrograph | Stack,
    known: Denoiser | DenoiseParameters,
    part: tuple[Any, ...],
    with_spectrum: bool,
    progress: Progress,
) -> tuple[Denoiser, Any, Any]:
    denoiser = known if isinstance(known, Denoiser) else denoise.measure(image, known)[0]
    progress(0, 1)
    pixels = denoiser.apply(np.asarray(image.pixels[part])[None], progress)[0]
    layer_data = image_to_layer(Micrograph(pixels, None, "preview"), smooth=False)
    return denoiser, layer_data, denoise.power_spectrum(image) if with_spectrum else None
