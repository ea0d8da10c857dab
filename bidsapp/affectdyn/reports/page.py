"""Assemble chapters into one page that needs no network."""

from dataclasses import dataclass, field

from jinja2 import Environment, PackageLoader, StrictUndefined

from affectdyn import __version__
from affectdyn.reports.parts import Chapter, Figure


@dataclass
class Page:
    title: str
    quality: Chapter
    chapters: dict[str, Chapter] = field(default_factory=dict)
    """By heading."""
    errors: list[str] = field(default_factory=list)
    simulated: bool = False

    def render(self) -> bytes:
        environment = Environment(
            loader=PackageLoader("affectdyn.reports"),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
            lstrip_blocks=True,
        )
        environment.tests["figure"] = lambda block: isinstance(block, Figure)
        omissions = self.quality.omissions + [
            f"{heading}. {omission}"
            for heading, chapter in self.chapters.items()
            for omission in chapter.omissions
        ]
        references = sorted(
            {one for chapter in self.chapters.values() for one in chapter.references}
        )
        methods: dict[str, list[str]] = {}
        for heading, chapter in self.chapters.items():
            if chapter.methods:
                methods.setdefault(chapter.methods, []).append(heading)
        template = environment.get_template("page.html")
        return template.render(
            page=self,
            omissions=omissions,
            methods=methods,
            references=references,
            version=__version__,
        ).encode()
