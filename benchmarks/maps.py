"""Reconstruction beside RELION, and refinement, against the box and the particle count."""

from measure import row, run, scratch_folder, spem, table, take_particles

# (box, SNR that gives each particle the same signal, counts)
SIZES = [(64, 0.1, [2000, 20_000]), (128, 0.025, [2000]), (256, 0.006, [2000])]
SEARCH = "--reference made/phantom.map --diameter 260"


if __name__ == "__main__":
    table("Box", "Particles", "RELION s", "MB", "reconstruct s", "MB", "Ratio", "refine s", "MB")
    for box, snr, counts in SIZES:
        with scratch_folder():
            made = f"--specimen asymmetric --box {box} --snr {snr} --count {counts[-1]}"
            spem(f"simulate --kind particles {made} --out made", one_thread=False)
            for count in counts:
                take_particles("made/particles.star", "posed.star", count, posed=True)
                take_particles("posed.star", "unposed.star")
                relion = run("relion_reconstruct", "--i", "posed.star", "--o", "r.mrc", "--ctf")
                ours = spem("reconstruct posed.star --out out")
                refined = spem(f"refine unposed.star {SEARCH} --out out")
                costs = [relion.cpu_s, relion.peak_mb, ours.cpu_s, ours.peak_mb]
                ratio = relion.cpu_s / ours.cpu_s
                row(box, f"{count:,}", *costs, ratio, refined.cpu_s, refined.peak_mb)
