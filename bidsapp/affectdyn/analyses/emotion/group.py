"""The group level of one cohort: compute its tables and results, and save its chain."""

import numpy as np
import pandas as pd

from affectdyn.analyses.base.findings import Findings
from affectdyn.analyses.emotion import differences, hubs, nulls, reliability, saved, validation
from affectdyn.analyses.emotion.dynamics import (
    SENSITIVITY_FILE,
    STRATEGIES_FILE,
    Dynamics,
    headline,
    matrix_table,
)
from affectdyn.analyses.emotion.options import EmotionOptions
from affectdyn.errors import InputError, listing
from affectdyn.models import markov
from affectdyn.outputs.models import SavedModel
from affectdyn.stats.resampling import assign_folds

MIN_UNITS = 5
"""Unrelated participants needed for held-out likelihood, the null tests and bootstraps."""


def analyse_cohort(findings: Findings[EmotionOptions]) -> None:
    GroupLevel(findings).run()


class GroupLevel:
    def __init__(self, findings: Findings[EmotionOptions]) -> None:
        self.findings, self.options, self.notes = findings, findings.options, findings.notes
        self.cohort = cohort = findings.cohort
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
                "Held-out likelihood, the tests against surrogates, the tests of hubs and group "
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
        saved.save(cohort, self.people, tallies)
        table = self.measures.assign(
            runs=[len(runs) for runs in cohort.runs.values()], mean_fd=cohort.mean_fd
        )
        self.findings.table(
            "participants", table.set_axis(self.ids).reset_index(names="participant_id")
        )

    def _describe(self) -> None:
        findings, steps = self.findings, self.counts[:, 0]
        matrix = markov.mean_matrix(markov.transition_matrix(steps))
        findings.table(
            "transition_matrix", matrix_table(matrix, steps.sum(axis=(0, 2)), self.states)
        )
        for measure in ("inertia", "resetting", "return_probability", "margin"):
            findings.mean(measure, "mean", self.measures[measure])
        by_state = self._stacked([person.state_measures() for person in self.people])
        findings.table("participant_states", by_state)
        for measure in ("occupancy", "dwell_time", "hubness"):
            for state, rows in by_state.set_index("participant_id").groupby("state", sort=False):
                findings.mean(measure, state, rows[measure])

    def _stacked(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        return pd.concat(tables, keys=self.ids, names=["participant_id"]).reset_index(level=0)

    def _validate(self, folds: np.ndarray, tallies: dict[nulls.Null, nulls.Tally]) -> None:
        cohort, findings, scored = self.cohort, self.findings, []
        if self.enough:
            own = validation.cross_validate(self.counts, self.units, folds, tallies)
            self.measures = self.measures.assign(
                fold=folds + 1,
                held_out_log_likelihood=own.log_likelihood,
                bic=own.bic,
                transient_r=own.transient_r,
            )
            scored.append(own)
        scored += filter(None, (self._apply(model, tallies) for model in cohort.models))
        if cohort.models:
            fits = [saved.score_models(cohort.models, person) for person in self.people]
            findings.table("model_fits", self._stacked(fits))
        for one in scored:
            findings.rows += one.corrected_results()
            findings.table(
                "transients", one.transients(self.states, self.people[0].repetition_time)
            )
            for null, gain in one.gains.items():
                gains = pd.DataFrame({"delta_log_likelihood": gain, "delta_bic": 2 * gain})
                findings.table("null_chains", gains, chain=one.term, surrogate=null)

    def _apply(
        self, model: SavedModel, tallies: dict[nulls.Null, nulls.Tally]
    ) -> validation.Validation | None:
        try:
            chain = saved.Chain.load(model, self.options, self.people[0].repetition_time)
        except InputError as error:
            self.notes.append(str(error))
            return None
        people = zip(self.ids, self.people, strict=True)
        if seen := [who for who, person in people if model.was_trained_on(person.digests)]:
            self.notes.append(
                f"{model.name} was fitted to runs of {listing(seen)}, so its scores here are not "
                "held out and it gets no p-values."
            )
        if chain.ratio != 1:
            self.notes.append(
                f"{model.name} was converted from a TR of {model.card.repetition_time:g} s, so "
                "its scores are approximate."
            )
        tested = tallies if self.enough and not seen else {}
        return validation.validate_saved(chain, self.counts, self.units, tested)

    def _test_hubs(self, phase: nulls.Tally | None) -> None:
        if not self.enough:
            return
        if phase:
            self.findings.rows += hubs.hubs_above_null(phase, self.states, self.units)
        friedman = hubs.friedman_of_hubs(
            markov.hubness(self.counts[:, 0]), self.states, self.units, MIN_UNITS
        )
        self.findings.rows += friedman
        if not friedman:
            self.notes.append(
                f"Friedman's test needs {MIN_UNITS} unrelated participants who entered every state."
            )

    def _reliability(self) -> None:
        cohort, halves = self.cohort, np.stack([person.halves() for person in self.people])
        bootstraps = self.options.bootstraps if self.enough else 0
        self.findings.rows += reliability.reliability(
            halves, self.people[0].baseline, self.units, bootstraps, cohort.rng("reliability")
        )
        if self.enough:
            self.findings.table(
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
        self.findings.table("denoising", means.join(overall, on="strategy"))
        if not (design := self.findings.design).compared:
            return
        adjusted = differences.across_strategies(by_strategy, design, cohort)
        chosen = adjusted[adjusted["strategy"] == next(iter(by_strategy))].drop(
            columns=["strategy", "holds"]
        )
        paper = differences.paper_tests(self.measures, design)
        self.findings.add_all(chosen)
        self.findings.add_all(paper)
        self.findings.table("comparisons", chosen)
        self.findings.table("comparisons_as_in_paper", paper)
        self.findings.table("comparisons_by_denoising", adjusted)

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
