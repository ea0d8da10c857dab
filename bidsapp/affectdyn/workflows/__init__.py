"""nipype wiring, and nothing else."""

import os

# nipype calls a telemetry server unless these are set before it is imported.
os.environ["NIPYPE_NO_ET"] = "1"
os.environ["NO_ET"] = "1"
# Its cluster plugins name jobs after this, and crash where it is not set.
os.environ.setdefault("LOGNAME", "affectdyn")
