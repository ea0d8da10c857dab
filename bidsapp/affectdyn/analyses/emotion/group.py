"""The group level of one cohort: compute its tables and results, and save its chain."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from affectdyn.analyses.base import comparisons
from affectdyn.analyses.base.jobs import Cohort
from affectdyn.analyses.emotion import chain, differences, hubs, nulls, reliability, validation
from affectdyn.analyses.emotion.columns import TABLES
from affectdyn.analyses.emotion.dynamics import STRATEGIES_FILE, Dynamics, add_matrix, headline
from affectdyn.analyses.emotion.options import EmotionOptions
from affectdyn.analyses.emotion.participant import SENSITIVITY_FILE
from affectdyn.errors import InputError, listing
from affectdyn.models import markov
from affectdyn.outputs.results import Result
from affectdyn.stats.resampling import assign_folds, mean_estimate

MIN_UNITS = 5
"""Unrelated participants needed for held-out likelihood, the null tests and bootstraps."""
NOTES_FILE = "notes.json"


@dataclass
class GroupLevel:
    cohort: Cohort
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        cohort = self.cohort
        self.options = cohort.settings.options(EmotionOptions)
        self.states = self.options.states
        self.people = [
            Dynamics.load(cohort.root, runs, self.options) for runs in cohort.runs.values()
        ]
        self.units = cohort.units.to_numpy(str)
        self.enough = len(set(self.units)) >= MIN_UNITS
        self.counts = np.stack(
            [
                np.sum([nulls.step_counts(run, len(self.states)) for run in person.labels], axis=0)
                for person in self.people
            ]
        )
        self.measures = pd.DataFrame([person.measures() for person in self.people], cohort.subjects)
        self.ids = [f"sub-{subject}" for subject in cohort.subjects]

    def run(self) -> None:
        cohort = self.cohort
        if not self.enough:
            self.notes.append(
                f"Held-out likelihood, the tests against surrogates, the tests of hubs and group "
                f"reliability need {MIN_UNITS} unrelated participants; this cohort has "
                f"{len(set(self.units))}."
            )
        elif not self.options.surrogates:
            self.notes.append("The tests against surrogates are off, because surrogates = 0.")
        folds = assign_folds(self.units, self.options.folds, cohort.rng("folds"))
        scores = [person.scores for person in self.people]
        tallies = {
            null: nulls.tally(scores, folds, null, self.options.surrogates, cohort.rng(null))
            for null in nulls.NULLS
            if self.options.surrogates
        }
        self._describe()
        self._compare()
        self._validate(folds, tallies)
        self._test_hubs(tallies.get("phase"))
        self._reliability()
        chain.save_chain(cohort, self.people, tallies)
        table = self.measures.assign(
            runs=[len(runs) for runs in cohort.runs.values()], mean_fd=cohort.mean_fd
        )
        self._add("participants", table.set_axis(self.ids).reset_index(names="participant_id"))
        cohort.out.json(cohort.folder / NOTES_FILE, {"notes": self.notes})

    def _add(self, name: str, table: pd.DataFrame) -> None:
        self.cohort.out.table(self.cohort.folder / f"{name}.tsv", table, *TABLES[name])

    def _describe(self) -> None:
        cohort, steps = self.cohort, self.counts[:, 0]
        matrix = markov.mean_matrix(markov.transition_matrix(steps))
        add_matrix(
            cohort.out,
            cohort.folder / chain.MATRIX_FILE,
            matrix,
            steps.sum(axis=(0, 2)),
            self.states,
            "The mean of participants' transition matrices.",
        )
        for measure in ("inertia", "resetting", "return_probability", "margin"):
            cohort.results.append(
                Result.of(measure, "mean", mean_estimate(self.measures[measure], self.units))
            )
        by_state = pd.concat(
            [person.state_measures() for person in self.people],
            keys=self.ids,
            names=["participant_id"],
        ).reset_index(level=0)
        self._add("participant_states", by_state)
        for measure in ("occupancy", "dwell_time", "hubness"):
            for state, rows in by_state.groupby("state", sort=False):
                cohort.results.append(
                    Result.of(measure, state, mean_estimate(rows[measure], self.units))
                )

    def _validate(self, folds: np.ndarray, tallies: dict[nulls.Null, nulls.Tally]) -> None:
        cohort, scored = self.cohort, []
        if self.enough:
            own = validation.cross_validate(self.counts, self.units, folds, tallies)
            self.measures = self.measures.assign(
                fold=folds + 1,
                held_out_log_likelihood=own.log_likelihood,
                bic=own.bic,
                transient_r=own.transient_r,
            )
            scored.append(own)
        for model in cohort.models:
            try:
                saved = chain.Chain.load(model, self.options, self.people[0].repetition_time)
            except InputError as error:
                self.notes.append(str(error))
                continue
            if seen := [
                who
                for who, person in zip(self.ids, self.people, strict=True)
                if saved.was_trained_on(person)
            ]:
                self.notes.append(
                    f"model-{model.label} was fitted to runs of {listing(seen)}, so its scores "
                    "here "
                    "are not held out and it gets no p-values."
                )
            if saved.ratio != 1:
                self.notes.append(
                    f"model-{model.label} was converted from a TR of "
                    f"{model.card.repetition_time:g} s, so its scores are approximate."
                )
            scored.append(
                validation.validate_saved(
                    saved, self.counts, self.units, tallies if self.enough and not seen else {}
                )
            )
        if cohort.models:
            fits = [chain.score_models(cohort.models, person) for person in self.people]
            self._add(
                "model_fits",
                pd.concat(fits, keys=self.ids, names=["participant_id"]).reset_index(level=0),
            )
        for one in scored:
            cohort.results += one.corrected_results()
        if scored:
            self._add(
                "transients",
                pd.concat(
                    one.transients(self.states, self.people[0].repetition_time) for one in scored
                ),
            )
        gains = [
            pd.DataFrame(
                {
                    "chain": one.term,
                    "surrogate": null,
                    "delta_log_likelihood": gain,
                    "delta_bic": 2 * gain,
                }
            )
            for one in scored
            for null, gain in one.gains.items()
        ]
        if gains:
            self._add("null_chains", pd.concat(gains))

    def _test_hubs(self, phase: nulls.Tally | None) -> None:
        if not self.enough:
            return
        if phase:
            self.cohort.results += hubs.hubs_above_null(phase, self.states, self.units)
        friedman = hubs.friedman_of_hubs(
            markov.hubness(self.counts[:, 0]), self.states, self.units, MIN_UNITS
        )
        self.cohort.results += friedman
        if not friedman:
            self.notes.append(
                f"Friedman's test needs {MIN_UNITS} unrelated participants who entered every state."
            )

    def _reliability(self) -> None:
        cohort, halves = self.cohort, np.stack([person.halves() for person in self.people])
        bootstraps = self.options.bootstraps if self.enough else 0
        cohort.results += reliability.reliability(
            halves, self.people[0].baseline, self.units, bootstraps, cohort.rng("reliability")
        )
        if self.enough:
            self._add(
                "reliability_curve",
                reliability.reliability_curve(halves, self.units, cohort.rng("curve")),
            )

    def _compare(self) -> None:
        cohort, by_strategy = self.cohort, self._by_strategy()
        sensitivity = pd.concat(
            [
                record.table(cohort.root, SENSITIVITY_FILE).assign(subject=record.subject)
                for record in cohort.records
            ]
        )
        means = (
            sensitivity.groupby(["strategy", "state", "subject"], sort=False)
            .mean()
            .groupby(["strategy", "state"], sort=False)
            .mean()
            .reset_index()
        )
        overall = pd.DataFrame(
            {
                name: {**table.mean(), "n": table["inertia"].count()}
                for name, table in by_strategy.items()
            }
        ).T
        self._add("denoising", means.join(overall, on="strategy"))
        design = comparisons.Design.of(cohort)
        if not design.compared:
            return
        adjusted = differences.across_strategies(by_strategy, design, cohort)
        chosen = adjusted[adjusted["strategy"] == next(iter(by_strategy))].drop(
            columns=["strategy", "holds"]
        )
        paper = differences.paper_tests(self.measures, design)
        cohort.results += Result.from_table(chosen) + Result.from_table(paper)
        self._add("comparisons", chosen)
        self._add("comparisons_as_in_paper", paper)
        self._add("comparisons_by_denoising", adjusted)
        self._add("compared_values", comparisons.compared_values(design))

    def _by_strategy(self) -> dict[str, pd.DataFrame]:
        """Inertia and resetting under each strategy, for those whose runs all allowed it."""
        rows: dict[str, dict[str, dict[str, float]]] = {}
        codes = {state: code for code, state in enumerate(self.states)}
        for (subject, runs), person in zip(self.cohort.runs.items(), self.people, strict=True):
            tables = [record.table(self.cohort.root, STRATEGIES_FILE) for record in runs]
            for strategy in (name for name in tables[0] if all(name in table for table in tables)):
                labels = [
                    table[strategy].map(codes).fillna(markov.CENSORED).to_numpy(int)
                    for table in tables
                ]
                rows.setdefault(strategy, {})[subject] = headline(
                    person.count(labels), person.baseline
                )
        return {
            name: pd.DataFrame(own).T.reindex(self.cohort.subjects) for name, own in rows.items()
        }
