import numpy as np
import pytest
from scipy import stats
from sklearn.tree import DecisionTreeClassifier

from exprlake.stats.regulators.chaining import DecisionRule, Goal, RuleLearner, chain, explain


def chained(values_gs, status_s, rounds=6, max_goals=10):
    learner = RuleLearner(values_gs.astype(np.float32))
    return chain(lambda goals: [explain(learner, status_s, goal, 10, 0) for goal in goals], rounds, max_goals)


def test_stumps_match_scikit_learn():
    generator = np.random.default_rng(0)
    goal_s, weights_s = generator.random(60) < 0.4, generator.integers(0, 3, 60)
    values_gs = (generator.normal(size=(25, 60)) + goal_s).round(1).astype(np.float32)
    gains, _, thresholds = RuleLearner(values_gs).stumps(goal_s, weights_s)
    for gain, threshold, values_s in zip(gains, thresholds, values_gs, strict=True):
        stump = DecisionTreeClassifier(criterion="entropy", max_depth=1, min_samples_leaf=2)
        tree = stump.fit(np.repeat(values_s, weights_s)[:, None], np.repeat(goal_s, weights_s)).tree_
        assert gain == pytest.approx(tree.impurity * tree.n_node_samples @ [1, -1, -1] * np.log(2))
        assert threshold == pytest.approx(tree.threshold[0], abs=1e-6)


def test_pessimistic_error_is_the_upper_binomial_limit():
    assert stats.binom.cdf(3, 20, DecisionRule((), 20, 17).pessimistic_errors / 20) == pytest.approx(0.25)
    assert DecisionRule((), 6, 6).pessimistic_errors / 6 == pytest.approx(0.206, abs=1e-3)  # Quinlan's worked example


def test_a_conjunction_is_read_as_one_rule():
    values_gs = np.random.default_rng(0).normal(size=(200, 200)).astype(np.float32)
    goal_s, learner = (values_gs[5] > 0) & (values_gs[9] <= 0.3), RuleLearner(values_gs)
    [rule] = learner.rules(goal_s, np.ones(200))
    assert {(c.gene, c.above) for c in rule.conditions} == {(5, True), (9, False)}
    assert (learner.predict([rule]) == goal_s).all()
    assert rule.confidence == (goal_s.sum() + 1) / (goal_s.sum() + 2)


def test_pruning_drops_a_split_that_changes_no_call():
    values_gs, goal_s = np.arange(40, dtype=np.float32)[None], np.arange(40) >= 20
    goal_s[30] = False
    [rule] = RuleLearner(values_gs, guarded=False).rules(goal_s, np.ones(40))
    assert (len(rule.conditions), rule.covered, rule.positives) == (1, 20, 19)


def test_a_planted_chain_is_recovered():
    generator = np.random.default_rng(0)
    values_gs, state_s = generator.normal(size=(300, 400)), generator.random(400) < 0.5
    status_s = state_s
    for gene in (7, 3, 11):
        state_s = state_s ^ (generator.random(400) < 0.07)
        values_gs[gene] += 8 * state_s
    explained, _ = chained(values_gs, status_s)
    assert [(done.goal.lineage, done.frequencies) for done in explained] == [
        ((), {7: 1.0}),
        ((7,), {3: 1.0}),
        ((7, 3), {11: 1.0}),
        ((7, 3, 11), {}),
    ]
    assert explained[0].accuracy == pytest.approx(0.93, abs=0.03)
    assert len(chained(values_gs, status_s, rounds=2)[0]) == 2


def test_noise_gives_rules_only_without_the_guard_and_they_fail_cross_validation():
    generator, status_s = np.random.default_rng(0), np.arange(80) < 30
    noise = [generator.normal(size=(500, 80)).astype(np.float32) for _ in range(100)]
    assert sum(bool(RuleLearner(values).rules(status_s, np.ones(80))) for values in noise) <= 5
    unguarded = [explain(RuleLearner(values, guarded=False), status_s, Goal(), 1, 0) for values in noise[:10]]
    assert all(done.rules for done in unguarded)
    assert np.mean([done.accuracy for done in unguarded]) == pytest.approx(0.5, abs=0.06)
