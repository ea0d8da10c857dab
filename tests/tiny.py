"""Very small simulated fMRIPrep datasets, for tests of behaviour that need no brain."""

import json

import nibabel as nib
import numpy as np

from affectdyn.inputs.discovery import discover
from affectdyn.outputs.tables import encode_table
from affectdyn.settings import Settings
from affectdyn.simulation.confounds import simulate_confounds

SHAPE = (8, 9, 7)
AFFINE = np.array([[5.0, 0, 0, -20], [0, 5, 0, -40], [0, 0, 5, 0], [0, 0, 0, 1]])
SPACE = "space-MNI152NLin2009cAsym"


def save(path, values, affine=AFFINE):
    path.parent.mkdir(parents=True, exist_ok=True)
    nib.Nifti1Image(values, affine).to_filename(path)
    return path


class Tiny:
    """A raw folder with derivatives/fmriprep, three maps, and a settings file that names them."""

    def __init__(self, folder):
        self.root, self.out = folder / "bids", folder / "out"
        self.derived = self.root / "derivatives" / "fmriprep"
        self.rng = np.random.default_rng(0)
        for state in ("calm", "fear", "neutral"):
            save(folder / f"{state}.nii.gz", self.rng.normal(size=SHAPE).astype(np.float32))
        self.config = folder / "settings.toml"
        self.configure()
        self.derived.mkdir(parents=True)

    def configure(self, top="", emotion="", rest=""):
        maps = ", ".join(f'{state} = "{state}.nii.gz"' for state in ("calm", "fear", "neutral"))
        self.config.write_text(
            f'analyses = ["emotion"]\n{top}\n[emotion]\nmaps = {{ {maps} }}\n'
            f"surrogates = 19\nbootstraps = 100\n{emotion}\n{rest}\n"
        )

    def add(self, scan="sub-01_task-rest", space=SPACE, volumes=90, tr=2.0, censored=()):
        """Write a run, and return its BOLD file."""
        levels = [word for word in scan.split("_") if word.startswith(("sub-", "ses-"))]
        func = self.derived.joinpath(*levels, "func")
        stem = "_".join(filter(None, (scan, space)))
        values = 1000 + 10 * self.rng.standard_normal((*SHAPE, volumes), np.float32)
        bold = save(func / f"{stem}_desc-preproc_bold.nii.gz", values)
        save(func / f"{stem}_desc-brain_mask.nii.gz", np.ones(SHAPE, np.uint8))
        (func / f"{stem}_desc-preproc_bold.json").write_text(json.dumps({"RepetitionTime": tr}))
        confounds = simulate_confounds(volumes, 1.0, self.rng)
        confounds["global_signal"] = values.mean(axis=(0, 1, 2))
        confounds["non_steady_state_outlier00"] = 0
        confounds["framewise_displacement"] = confounds["framewise_displacement"].clip(upper=0.4)
        confounds.loc[list(censored), "framewise_displacement"] = 0.9
        (func / f"{scan}_desc-confounds_timeseries.tsv").write_bytes(encode_table(confounds))
        return bold

    def file(self, pattern):
        (found,) = self.derived.rglob(pattern)
        return found

    def settings(self, **options):
        return Settings(bids_dir=self.root, output_dir=self.out, **options)

    def runs(self, **options):
        return discover(self.settings(**options))

    def command(self, level="participant", out=None):
        return [self.root, out or self.out, level, "--config-file", self.config]
