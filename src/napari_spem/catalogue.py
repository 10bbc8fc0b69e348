"""The steps, in the order of the workflow. Only text, so that `spem --help` imports nothing."""

from typing import NamedTuple


class StepSummary(NamedTuple):
    summary: str
    function: str  # its public function's name; a step with none has no command either
    usual: bool = False  # whether the dock has its page before a recipe asks for it


# A key is the step's module in `steps`, its section in a recipe and, with hyphens, its command.
STEPS = {
    "denoise": StepSummary("Remove noise from micrographs or stacks.", "denoise"),
    "ctf": StepSummary("Fit the CTF to a micrograph's Thon rings.", "estimate_ctf", True),
    "correct": StepSummary("Correct micrographs or particles for their CTF.", "correct_ctf"),
    "pick": StepSummary("Find and outline particles.", "pick", True),
    "segment": StepSummary("Outline particles that were picked elsewhere.", "segment"),
    "train": StepSummary("Teach the picker from picks or kept particles.", "train"),
    "select": StepSummary("Choose the micrographs that later steps use.", ""),
    "extract": StepSummary("Cut picked particles out of micrographs.", "extract", True),
    "align2d": StepSummary("Align particles of one view to their average.", "align2d"),
    "classify2d": StepSummary("Sort particles into aligned class averages.", "classify2d", True),
    "cluster": StepSummary("Group particles that are already aligned.", "cluster"),
    "initial_model": StepSummary("Find a first map from particles alone.", "initial_model", True),
    "refine": StepSummary("Refine a map and its particles' poses together.", "refine", True),
    "assign": StepSummary("Find each particle's pose against a map.", "assign"),
    "reconstruct": StepSummary("Make a map from particles that have poses.", "reconstruct"),
    "postprocess": StepSummary(
        "Mask half maps, measure their FSC, and sharpen.", "postprocess", True
    ),
}


def command_of(key: str) -> str:
    return key.replace("_", "-")
