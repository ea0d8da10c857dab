"""The stage that tests scores trial by trial: on new stimuli, by regression, as mediators."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from affectdyn.analyses.signatures.columns import TABLES
from affectdyn.analyses.signatures.derivatives import SERIES, TRAINED_TRIALS, People
from affectdyn.analyses.signatures.facts import Facts, StimulusFacts
from affectdyn.analyses.signatures.options import SignatureOptions
from affectdyn.analyses.signatures.rated import RatedSamples
from affectdyn.analyses.signatures.same_stimuli import NEW, as_results
from affectdyn.analyses.signatures.scoring import ParticipantScorer, SignatureSet
from affectdyn.models.connectivity import MIN_WINDOW_VOLUMES
from affectdyn.models.single_trials import HIGH_VIF
from affectdyn.stages.cohort import Cohort
from affectdyn.stages.findings import Findings
from affectdyn.stats import classification
from affectdyn.stats.pvalues import holm
from affectdyn.stats.trial_effects import (
    mediation,
    trial_correlation,
    trial_difference,
)

HELD_OUT_VARIANCE = 2.0
"""Each pair of trials enters a cross-validated mean twice, as each trains the other's model."""
LEVELS = ("low", "medium", "high")
LEVEL_PAIRS = (("high", "low"), ("high", "medium"), ("medium", "low"))
_ABOUT = ["source", "onset", "stimulus", "rating"]


def test(
    cohort: Cohort, people: People, signatures: SignatureSet, rated: RatedSamples | None
) -> Findings | None:
    """Test the maps, the saved models, and the signatures that this cohort trained."""
    if rated is None:
        return None
    findings, options = Findings(cohort), cohort.settings.options(SignatureOptions)
    trials = rated.trials
    names = {name: name for name in signatures.names if name not in signatures.trained}
    names |= {name: signatures.trained[name] for name in signatures.by_block}
    means, responses = [], []
    for subject, own in trials.groupby("subject", sort=False):
        scorer = ParticipantScorer(people[str(subject)], signatures)
        means.append(scorer.rated_trials(own))
        by_run = scorer.responses()
        _write_runs(findings, scorer, by_run, signatures)
        responses.append(_of_rated(by_run, own, scorer))
    by_mean, by_response = (
        pd.DataFrame(np.vstack(parts), columns=signatures.names)[list(names)]
        .rename(columns=names)
        .dropna(axis=1, how="all")
        for parts in (means, responses)
    )
    flagged = (trials["vif"] > HIGH_VIF).to_numpy()
    by_response[flagged] = np.nan
    if flagged.any():
        findings.notes.append(
            f"{flagged.sum()} of {len(trials)} trials have a variance inflation above "
            f"{HIGH_VIF:g}, and were excluded from the tests of single-trial estimates."
        )

    if signatures.on_parcels and trials["volumes"].median() < MIN_WINDOW_VOLUMES:
        findings.notes.append(
            f"Most trials span under {MIN_WINDOW_VOLUMES} volumes, which is too few for "
            "connectivity. In the test on new stimuli, they are scored by their activation alone."
        )

    tests = _Tests(findings, rated, signatures, names)
    table = "same_stimuli_scores" if rated.facts.unknown_stimuli else "new_stimuli_scores"
    tests.add_correlations(NEW, by_mean, table)
    tests.add_correlations("trial_r", by_response, "trial_scores")
    if not findings.rows:
        return findings

    if trials["vif"].isna().all() and not rated.facts.continuous:
        findings.notes.append(
            "There are no single-trial estimates. Run the participant level again to add them."
        )
    tests.add_rating_levels(by_response)
    if options.mediate:
        tests.add_mediation(by_response)
    stimuli = StimulusFacts(kind=rated.blocks.kind, blocks=rated.blocks.count, trials=len(trials))
    findings.facts = Facts(stimuli=stimuli).as_json()
    return findings


class _Tests:
    """Adds the tests of (trials, signatures) tables of scores to the findings.

    `terms` has, for each of the `signatures` that is tested, its name in those tables.
    """

    def __init__(
        self,
        findings: Findings,
        rated: RatedSamples,
        signatures: SignatureSet,
        terms: Mapping[str, str],
    ) -> None:
        self.findings, self.trials, self.signatures = findings, rated.trials, signatures
        self.design = rated.blocks.design(rated.trials)
        self.ratings = rated.trials["rating"].to_numpy(float)
        self._stimuli_unknown = rated.blocks.kind == "unknown"
        self._names = {term: name for name, term in terms.items()}

    def add_correlations(self, measure: str, scores: pd.DataFrame, table_name: str) -> None:
        rows = []
        for term in scores.columns:
            own, inflation = scores[term].to_numpy(), self._inflation(term)
            found = trial_correlation(own, self.ratings, self.design, inflation)
            if found:
                rows.append({"signature": term, "term": term, **found._asdict()})
        if rows:
            self._add_rows(measure, pd.DataFrame(rows))
            about = self.trials[_ABOUT].assign(participant_id="sub-" + self.trials["subject"])
            table = about[["participant_id", *_ABOUT]].join(scores, rsuffix="_score")
            self.findings.table(table_name, table)

    def add_rating_levels(self, scores: pd.DataFrame) -> None:
        """How well each signature tells high, medium and low ratings apart."""
        rows = []
        for term in scores.columns:
            about = scores[term], self.trials["rating"], self.trials["subject"]
            levels, means = rating_levels(*about).to_numpy(), level_means(*about)
            for first, second in LEVEL_PAIRS:
                sides, inflation = (levels == first, levels == second), self._inflation(term)
                found = trial_difference(scores[term].to_numpy(), *sides, self.design, inflation)
                both = means[[first, second]].dropna().to_numpy().T
                if found and both.shape[1] > 1:
                    rows.append(
                        {
                            "signature": term,
                            "term": f"{term}: {first} vs {second}",
                            "first": first,
                            "second": second,
                            "forced_choice": np.mean(np.sign(both[0] - both[1]) + 1) / 2,
                            "auc": classification.roc_curve(*both).area,
                            **found._asdict(),
                        }
                    )
        if rows:
            table = self._add_rows("level_difference", pd.DataFrame(rows))
            self.findings.table("rating_levels", table.drop(columns=["term", "measure"]))

    def add_mediation(self, scores: pd.DataFrame) -> None:
        cause, rows = self.trials["cause"].to_numpy(float), []
        for term in scores.columns:
            own, inflation = scores[term].to_numpy(), self._inflation(term)
            found = mediation(cause, own, self.ratings, self.design, inflation)
            if found:
                for path, effect in found._asdict().items():
                    rows.append({"signature": term, "path": path, **effect._asdict()})
        if not rows:
            self.findings.notes.append(
                "There is no mediation: the cause varies in no run that has single-trial scores."
            )
            return
        paths = pd.DataFrame(rows)
        self.findings.table("mediation", self._flagged(paths))
        indirect = paths[paths["path"] == "indirect"]
        self._add_rows("mediation", indirect.assign(term=indirect["signature"]))

    def _inflation(self, term: str) -> float:
        return HELD_OUT_VARIANCE if self._names[term] in self.signatures.by_block else 1.0

    def _flagged(self, rows: pd.DataFrame) -> pd.DataFrame:
        """Unless the stimuli are known, the variance cannot count them, even for a map."""
        known = rows["signature"].map(self._may_know_stimuli)
        return rows.assign(same_stimuli=(known | self._stimuli_unknown).astype(int))

    def _may_know_stimuli(self, term: str) -> bool:
        return self.signatures.may_know_stimuli(self._names[term])

    def _add_rows(self, measure: str, rows: pd.DataFrame) -> pd.DataFrame:
        """The leading feature set was named beforehand, so it is corrected apart from the rest."""
        leads = (
            rows["signature"] == self.findings.cohort.settings.options(SignatureOptions).features
        )
        corrected = rows.groupby(leads)["p"].transform(holm)
        rows = self._flagged(rows.assign(p_corrected=corrected, measure=measure))
        results = as_results(rows)
        # Stimuli that a signature may know give not even an estimate for new ones.
        known = results["signature"].map(self._may_know_stimuli)
        self.findings.add_all(results[~(known & (results["measure"] == NEW))])
        return rows


def _of_rated(by_run: Sequence[NDArray], own: pd.DataFrame, scorer: ParticipantScorer) -> NDArray:
    """The rows of one participant's rated trials, from the scores of each run's events."""
    place = {run.record.source: at for at, run in enumerate(scorer.runs)}
    return np.array(
        [by_run[place[source]][row] for source, row in zip(own["source"], own["row"], strict=True)]
    )


def _write_runs(
    findings: Findings,
    scorer: ParticipantScorer,
    by_run: Sequence[NDArray],
    signatures: SignatureSet,
) -> None:
    """Write each run's trials again, with their out-of-fold scores."""
    for run, scores in zip(scorer.runs, by_run, strict=True):
        table = pd.DataFrame(scores, columns=signatures.names)[list(signatures.by_block)]
        table = table.dropna(axis=1, how="all").add_suffix("_dot")
        if len(table.columns):
            findings.out.table(
                run.record.path(TRAINED_TRIALS),
                run.trials.join(table),
                *TABLES["trials"],
                Sources=[f"bids::{run.record.path(SERIES).as_posix()}"],
            )


def rating_levels(scores: pd.Series, ratings: pd.Series, participants: pd.Series) -> pd.Series:
    """Which third of its participant's ratings each trial that has a score is in."""
    by_person = ratings.where(scores.notna()).groupby(participants)
    ranks = (by_person.rank() - 0.5) / by_person.transform("count")
    return pd.cut(ranks, [0, 1 / 3, 2 / 3, 1], labels=list(LEVELS))


def level_means(scores: pd.Series, ratings: pd.Series, participants: pd.Series) -> pd.DataFrame:
    """(participants, `LEVELS`): the mean score in each third of each one's own ratings."""
    levels = rating_levels(scores, ratings, participants)
    means = scores.groupby([participants, levels], observed=True).mean().unstack()
    return means.reindex(columns=list(LEVELS))
