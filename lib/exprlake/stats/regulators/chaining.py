"""Backward-chaining rule induction (Fisher et al. 2006).

Shallow classification trees after C4.5 are read as rules. The first tree predicts the subtype, and the
conditions of one round's rules are the goals of the next.
"""

from collections import Counter
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.special import betaincinv, xlogy

from exprlake.stats.jit import leaf
from exprlake.stats.streams import stream

MIN_LEAF = 2
MAX_DEPTH = 3
CONFIDENCE_FACTOR = 0.25


FOLDS = 5


class Condition(NamedTuple):
    """That a gene's value is above a threshold, or that it is not."""

    gene: int
    above: bool
    threshold: float

    def holds(self, values_gs: np.ndarray) -> np.ndarray:
        """Return which samples meet the condition, given values as (genes, samples)."""
        return (values_gs[self.gene] > np.float64(self.threshold)) == self.above


class DecisionRule(NamedTuple):
    """A path to a leaf: its conditions, the weight of the samples that meet them, and of those that meet the goal."""

    conditions: tuple[Condition, ...]
    covered: int
    positives: int

    @property
    def confidence(self) -> float:
        """Laplace's estimate of the chance that a covered sample meets the goal."""
        return (self.positives + 1) / (self.covered + 2)

    @property
    def pessimistic_errors(self) -> float:
        """C4.5's upper confidence bound on the leaf's errors, by which trees are pruned."""
        errors = min(self.positives, self.covered - self.positives)
        return self.covered * float(betaincinv(errors + 1, self.covered - errors, 1 - CONFIDENCE_FACTOR))


class RuleLearner:
    """Grows trees on one matrix. It sorts each gene once, for any number of trees.

    Parameters
    ----------
    values_gs : (genes, samples)
    guarded
        Whether a split must save one nat more than it takes to name its gene and its threshold. The best of
        all chance splits does so in under 5% of data sets.
    """

    def __init__(self, values_gs: np.ndarray, guarded: bool = True) -> None:
        self.values_gs = values_gs
        self.guarded = guarded
        self._order_gs = np.argsort(values_gs, axis=1).astype(np.uint16, order="C")
        self._sorted_gs = np.take_along_axis(values_gs, self._order_gs, axis=1).astype(np.float32, order="C")

    def rules(self, goal_s: np.ndarray, weights_s: np.ndarray, excluded: tuple[int, ...] = ()) -> list[DecisionRule]:
        """Grow and prune a tree, and return the paths to its positive leaves.

        Parameters
        ----------
        goal_s : (samples,)
            True for the samples that the rules should pick out.
        weights_s : (samples,)
            Whole numbers; 0 leaves a sample out.
        excluded
            The rows of genes that no rule may use.
        """
        leaves = self._leaves(goal_s, weights_s.astype(np.int64), excluded, ())
        return [rule for rule in leaves if rule.conditions and 2 * rule.positives > rule.covered]

    def predict(self, rules: list[DecisionRule]) -> np.ndarray:
        """Return which samples meet every condition of at least one rule."""
        called = np.zeros(self.values_gs.shape[1], bool)
        for rule in rules:
            called |= np.all([condition.holds(self.values_gs) for condition in rule.conditions], axis=0)
        return called

    def stumps(self, goal_s: np.ndarray, weights_s: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Find each gene's best single split, with ``goal_s`` and ``weights_s`` as in ``rules``.

        Returns
        -------
        gains, entropies, thresholds : (genes,)
            The information gain and the split's own entropy, in nats summed over the samples, and its threshold.
            The gain is minus infinity for a gene that cannot be split.
        """
        genes = len(self.values_gs)
        size = int(weights_s.sum())
        positives = int(weights_s @ goal_s)
        of_both = _log_splits(size)
        of_both[:MIN_LEAF] = np.inf  # which bars a split that leaves too few on a side
        of_both[len(of_both) - MIN_LEAF :] = np.inf

        remaining_g = np.zeros(genes)
        threshold_g = np.zeros(genes)
        lower_size_g = np.zeros(genes, np.int64)
        _scan(
            self._order_gs,
            self._sorted_gs,
            (weights_s * goal_s).astype(np.uint32),
            (weights_s * ~goal_s).astype(np.uint32),
            of_both,
            _log_splits(positives),
            _log_splits(size - positives),
            np.zeros(len(goal_s), np.uint32),
            remaining_g,
            threshold_g,
            lower_size_g,
        )
        entropies = xlogy(size, size) - _log_splits(size)
        return entropies[positives] - remaining_g, entropies[lower_size_g], threshold_g

    def _leaves(
        self, goal_s: np.ndarray, weights_s: np.ndarray, excluded: tuple[int, ...], path: tuple[Condition, ...]
    ) -> list[DecisionRule]:
        """The leaves of the pruned subtree at the end of ``path``."""
        here = DecisionRule(path, int(weights_s.sum()), int(weights_s @ goal_s))
        if len(path) == MAX_DEPTH or here.positives in (0, here.covered):
            return [here]
        gains, entropies, thresholds = self.stumps(goal_s, weights_s)
        gains[list(excluded)] = -np.inf
        usable = gains[np.isfinite(gains)]
        if not len(usable):
            return [here]
        cost = 1 + np.log(len(usable) * (here.covered - 1)) if self.guarded else 0
        genes = np.flatnonzero(gains >= max(usable.mean() - 1e-9, cost, 1e-9))
        if not len(genes):
            return [here]
        # As in C4.5: among the genes of at least average gain, the best gain ratio.
        gain_ratios = np.round(gains[genes] / entropies[genes], 12)
        gene = int(genes[np.argmax(gain_ratios)])

        leaves = []
        for above in (True, False):
            condition = Condition(gene, above, float(thresholds[gene]))
            branch_weights_s = weights_s * condition.holds(self.values_gs)
            leaves += self._leaves(goal_s, branch_weights_s, excluded, (*path, condition))
        if here.pessimistic_errors <= sum(leaf_rule.pessimistic_errors for leaf_rule in leaves):
            return [here]
        return leaves


def _log_splits(total: int) -> np.ndarray:
    """``x log x`` summed over the two parts of ``total``, by the size of the lower part."""
    x_log_x = xlogy(np.arange(total + 1), np.arange(total + 1))
    return x_log_x + x_log_x[::-1]


@leaf
def _scan(
    order_gs: np.ndarray,
    sorted_gs: np.ndarray,
    positive_s: np.ndarray,
    negative_s: np.ndarray,
    of_both: np.ndarray,
    of_positives: np.ndarray,
    of_negatives: np.ndarray,
    places: np.ndarray,
    remaining: np.ndarray,
    thresholds: np.ndarray,
    lower: np.ndarray,
) -> None:
    """Per gene: the least entropy that a split leaves (infinite if none can be made), its threshold and lower size."""
    for g in range(len(order_gs)):
        order = order_gs[g]
        values = sorted_gs[g]
        present = np.uint64(0)
        for i in range(len(order)):  # listed without a branch, which would be a coin toss
            places[present] = i
            present += np.uint64(positive_s[order[i]] + negative_s[order[i]] > 0)
        best = np.inf
        previous = 0.0
        positives = negatives = np.uint64(0)
        for place in places[:present]:
            left = of_both[positives + negatives] - of_positives[positives] - of_negatives[negatives]
            if left < best and values[place] > previous:
                best = left
                thresholds[g] = (previous + values[place]) / 2
                lower[g] = positives + negatives
            positives += positive_s[order[place]]
            negatives += negative_s[order[place]]
            previous = values[place]
        remaining[g] = best


class Goal(NamedTuple):
    """What a tree is grown to predict."""

    condition: Condition | None = None
    """None for the root: that a sample is in the subtype."""
    lineage: tuple[int, ...] = ()
    """Its gene and its ancestors' genes, which may not predict it."""


class GoalRules(NamedTuple):
    """The rules that predict one goal, and how well they stand resampling."""

    goal: Goal
    rules: list[DecisionRule]
    accuracy: float
    """Cross-validated, and balanced: the mean of sensitivity and specificity."""
    frequencies: dict[int, float]
    """For each gene of the rules, the share of bootstrap samples whose rules have it too."""


def explain(learner: RuleLearner, status_s: np.ndarray, goal: Goal, bootstraps: int, seed: int) -> GoalRules:
    """Find one goal's rules, cross-validate them, and see how often their genes recur in bootstrap samples.

    Parameters
    ----------
    status_s : (samples,)
        True for the subtype, which is the root's goal.

    Returns
    -------
    GoalRules
        With no rules and an accuracy of NaN if nothing predicts the goal.
    """
    goal_s = goal.condition.holds(learner.values_gs) if goal.condition else status_s
    samples = len(goal_s)
    generator = stream(seed, "rules", repr(goal))
    rules = learner.rules(goal_s, np.ones(samples), goal.lineage)
    if not rules:
        return GoalRules(goal, [], np.nan, {})

    # Folds are stratified: the samples take them in turn, by class and at random within a class.
    fold_s = np.empty(samples, int)
    fold_s[np.lexsort([generator.random(samples), goal_s])] = np.arange(samples) % FOLDS
    called_s = np.empty(samples, bool)
    for fold in range(FOLDS):
        held_out_s = fold_s == fold
        fold_rules = learner.rules(goal_s, ~held_out_s, goal.lineage)
        called_s[held_out_s] = learner.predict(fold_rules)[held_out_s]
    accuracy = (called_s[goal_s].mean() + 1 - called_s[~goal_s].mean()) / 2

    uses = Counter[int]()
    for weights_s in generator.multinomial(samples, np.full(samples, 1 / samples), bootstraps):
        uses.update(_genes(learner.rules(goal_s, weights_s, goal.lineage)))
    frequencies = {gene: uses[gene] / bootstraps for gene in sorted(_genes(rules))}
    return GoalRules(goal, rules, float(accuracy), frequencies)


def chain(
    explain_all: Callable[[list[Goal]], list[GoalRules]], rounds: int, max_goals: int
) -> tuple[list[GoalRules], int]:
    """Chain rules backwards from the subtype, breadth first.

    Parameters
    ----------
    explain_all
        Applies ``explain`` to the goals of one round.
    rounds
        The most rounds, of which the first has the subtype as its only goal.
    max_goals
        Goals multiply by up to seven a round, so each round keeps this many: those whose rules get most
        samples right.

    Returns
    -------
    explained
        The rules of every goal, round after round.
    passed_over
        How many goals were never taken up.
    """
    goals = [Goal()]
    passed_over = set[Condition]()
    explained: list[GoalRules] = []
    while goals:
        latest = explain_all(goals)
        explained += latest
        if len(goals[0].lineage) + 1 == rounds:
            break
        seen = {done.goal.condition for done in explained}
        rules = [(rule, done.goal) for done in latest for rule in done.rules]
        rules.sort(key=lambda pair: -pair[0].positives)
        new_goals: dict[Condition, Goal] = {}
        for rule, parent in rules:
            for condition in rule.conditions:
                if condition not in seen:
                    new_goals.setdefault(condition, Goal(condition, (*parent.lineage, condition.gene)))
        goals = list(new_goals.values())[:max_goals]
        passed_over.update(new_goals)
    return explained, len(passed_over - {done.goal.condition for done in explained})


def _genes(rules: list[DecisionRule]) -> set[int]:
    return {condition.gene for rule in rules for condition in rule.conditions}
