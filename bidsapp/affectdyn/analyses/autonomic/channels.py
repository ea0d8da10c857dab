"""Which columns of a run's physio files hold the heart, skin conductance and scanner triggers."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from affectdyn.analyses.autonomic.options import HEART_SOURCES, SKIN, AutonomicOptions
from affectdyn.errors import InputError, listing, suggestion
from affectdyn.inputs.names import Name
from affectdyn.inputs.recordings import column_names, column_positions
from affectdyn.inputs.runs import Companion

TRIGGER = "trigger"
# Matched against a name's lower-case words, in this order.
_USUAL_NAMES = {
    TRIGGER: (
        r"(scanner |mri? |volume |vol )?trig(gers?)?( pulses?)?|ttl"
        r"|(scan|scanner|f?mri?|volume|vol|slice|tr|ttl) pulses?"
    ),
    SKIN: r"(.* )?(eda|gsr|scr|scl|skin ?conductance|electrodermal|galvanic)(100c)?( .*)?|sc",
    "heart_rate": r"(.* )?(heart ?rate|pulse ?rate|hr|bpm)( .*)?",
    "beats": r"(heart ?)?beats?|r ?peaks?|(cardiac|pulse|ppg|ecg|ekg) (r )?(peaks?|beats?|trigger)",
    "ecg": r"(.* )?(ecg|ekg|electrocardiogra\w+)(\d\w*)?( .*)?",
    "pulse": r"(.* )?(cardiac|card|pulse?|ppg|ppu|bvp|(photo)?pleth\w*)(100c)?( .*)?",
}
# Equipment sends pulses too, and regular marks would pass for a heart.
_EQUIPMENT = re.compile(r"(.* )?(sync|stim|stimulus|tms|laser|rf|shock) pulses?( .*)?")
_GAZE = re.compile(r"[xy] coordinate|(.* )?(pupil|gaze)( .*)?")


class NoChannel(InputError):
    """The files are sound, but record neither measure."""


@dataclass(frozen=True)
class Channel:
    """A column and what it holds. `chosen` says that the settings named it."""

    file: Companion
    position: int
    role: str
    chosen: bool = False

    @property
    def name(self) -> str:
        return str(self.file.metadata["Columns"][self.position])


def without_eye_tracking(files: Sequence[Companion]) -> list[Companion]:
    return [file for file in files if not _tracks_eyes(file)]


def find_channels(files: Sequence[Companion], options: AutonomicOptions) -> list[Channel]:
    """The columns that the settings name, and for the other purposes those with usual names.

    Raises
    ------
    InputError
        If a named column is not there, or nothing holds either measure.
    """
    columns = [(file, column_names(file.path, file.metadata)) for file in files]
    every_name = [name for _, names in columns for name in names]
    where = listing(str(file.path) for file in files)
    channels: list[Channel] = []
    for roles in (HEART_SOURCES, (SKIN,), (TRIGGER,)):
        role = next((role for role in roles if getattr(options, role)), None)
        if role is None:
            channels += [
                Channel(file, position, role)
                for role in roles
                for file, names in columns
                for position, name in enumerate(names)
                if usual_role(name) == role
            ]
            continue
        asked = getattr(options, role)
        found = [
            Channel(file, position, role, chosen=True)
            for file, names in columns
            for position in column_positions(names, asked)
        ]
        if not found:
            raise InputError(
                f"[autonomic] {role} = {asked!r}, but there is no such column in {where}. "
                f"{suggestion(asked, every_name)}"
            )
        channels += found
    taken = {(one.file.path, one.position) for one in channels if one.chosen}
    channels = [one for one in channels if one.chosen or (one.file.path, one.position) not in taken]
    if all(channel.role == TRIGGER for channel in channels):
        raise NoChannel(
            f"There is no usable channel in {where}: no column ({listing(every_name)}) has a usual "
            "name for the heart or skin conductance. Name one under [autonomic] in the settings "
            "file, as pulse, ecg, beats, heart_rate or skin_conductance."
        )
    return channels


def usual_role(name: str) -> str | None:
    words = _words(name)
    if _EQUIPMENT.fullmatch(words):
        return None
    return next((role for role, usual in _USUAL_NAMES.items() if re.fullmatch(usual, words)), None)


def _words(name: str) -> str:
    return " ".join(re.findall(r"[a-z0-9]+", name.casefold()))


def _tracks_eyes(file: Companion) -> bool:
    columns = file.metadata.get("Columns")
    names = [str(name) for name in columns] if isinstance(columns, list) else []
    if any(usual_role(name) not in (None, TRIGGER) for name in names):
        return False
    return (
        str(file.metadata.get("PhysioType")).casefold() == "eyetrack"
        or (Name.of(file.path).get("recording") or "").casefold().startswith("eye")
        or any(_GAZE.fullmatch(_words(name)) for name in names)
    )
