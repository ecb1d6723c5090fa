"""The papers' equations as plain loops, sharing no code with the library.

A crowd is a list of (item, annotator, set of ticks), all numbered from 0.
"""

from collections import namedtuple
from itertools import product
from math import exp, lgamma, prod

import numpy as np
from scipy.special import digamma, logsumexp, xlogy

from crowdsets import Annotations


def random_rows(n_items, n_annotators, n_classes, seed, seen=0.75):
    """Noisy sets around a hidden class. Some answers are missing, but no item or annotator."""
    rng = np.random.default_rng(seed)
    rows = []
    for i in range(n_items):
        chance = np.where(np.arange(n_classes) == rng.integers(n_classes), 0.8, 0.3)
        for a in range(n_annotators):
            if a == i % n_annotators or rng.random() < seen:
                rows.append((i, a, set(np.flatnonzero(rng.random(n_classes) < chance).tolist())))
    return rows


def annotations(rows, n_classes):
    items, annotators, sets = zip(*rows, strict=True)
    frame = {"item": list(items), "annotator": list(annotators), "labels": list(map(sorted, sets))}
    return Annotations.from_long(frame, classes=list(range(n_classes)))


def all_sets(n_classes):
    flags = product((0, 1), repeat=n_classes)
    return [{j for j, flag in enumerate(row) if flag} for row in flags]


def sizes(rows):
    return 1 + max(row[0] for row in rows), 1 + max(row[1] for row in rows)


# The candidate paper


def set_probability(ticks, true, alpha, beta, r, printed=False):
    """Equation 4."""
    hit = true in ticks
    blanks = r - len(ticks) + hit - (0 if printed else 1)
    return (alpha if hit else 1 - alpha) * beta ** (len(ticks) - hit) * (1 - beta) ** blanks


def candidate_vote(rows, r):
    """Equation 3, over the answers given."""
    votes, answers = np.zeros((sizes(rows)[0], r)), np.zeros((sizes(rows)[0], 1))
    for i, _, ticks in rows:
        answers[i] += 1
        for c in ticks:
            votes[i, c] += 1 / len(ticks)
    return votes / answers


def candidate_m_step(rows, q, gamma):
    """Equations 10 and 7, and the class prior of equation 9."""
    r, m = q.shape[1], sizes(rows)[1]
    alpha, beta = np.zeros((2, m, r))
    for a, c in product(range(m), range(r)):
        own = [(q[i, c], ticks) for i, who, ticks in rows if who == a]
        total = sum(weight for weight, _ in own)
        alpha[a, c] = (gamma + sum(w for w, ticks in own if c in ticks)) / (2 * gamma + total)
        beta[a, c] = sum(w * len(ticks - {c}) for w, ticks in own) / ((r - 1) * total)
    return alpha, beta, q.mean(axis=0)


def candidate_e_step(rows, alpha, beta, prior):
    """Equation 9, and the log-likelihood."""
    r = len(prior)
    joint = np.tile(prior, (sizes(rows)[0], 1))
    for (i, a, ticks), c in product(rows, range(r)):
        joint[i, c] *= set_probability(ticks, c, alpha[a, c], beta[a, c], r)
    return joint / joint.sum(axis=1, keepdims=True), np.log(joint.sum(axis=1)).sum()


Step = namedtuple("Step", "alpha beta prior q likelihood objective")


def candidate_em(rows, q, gamma=1.0, max_iter=200, delta=0.0):
    """Every iteration from the start `q`, up to the rule of section 5.1."""
    steps = []
    while len(steps) < max_iter:
        alpha, beta, prior = candidate_m_step(rows, q, gamma)
        q, likelihood = candidate_e_step(rows, alpha, beta, prior)
        objective = likelihood + xlogy(gamma, alpha * (1 - alpha)).sum()
        steps.append(Step(alpha, beta, prior, q, likelihood, objective))
        if len(steps) > 1:
            old = steps[-2].alpha.mean(), steps[-2].beta.mean()
            if min(abs(alpha.mean() / old[0] - 1), abs(beta.mean() / old[1] - 1)) < delta:
                break
    return steps


def dawid_skene(rows, q, n_iter, pseudo=0.0, variational=False):
    """Confusion matrices (annotator, true, ticked) and the posterior, for single ticks."""
    (n, r), m = q.shape, sizes(rows)[1]
    for _ in range(n_iter):
        counts, classes = np.zeros((m, r, r)) + pseudo, q.sum(axis=0) + variational
        for (i, a, (tick,)), c in product(rows, range(r)):
            counts[a, c, tick] += q[i, c]
        matrices = counts / counts.sum(axis=2, keepdims=True)
        weights = matrices
        if variational:
            weights = np.exp(digamma(counts) - digamma(counts.sum(axis=2, keepdims=True)))
            classes = np.exp(digamma(classes))
        q = np.tile(classes, (n, 1))
        for (i, a, (tick,)), c in product(rows, range(r)):
            q[i, c] *= weights[a, c, tick]
        q /= q.sum(axis=1, keepdims=True)
    return matrices, q


# The multi-label paper

Hyper = namedtuple("Hyper", "a b alpha beta gamma")
Globals = namedtuple("Globals", "g h e f m")


def e_log(x, y):
    """Equation 14."""
    return digamma(x) - digamma(x + y)


def log_beta(*parameters):
    return sum(map(lgamma, parameters)) - lgamma(sum(parameters))


def label_vote(rows, n_labels):
    shares = np.zeros((sizes(rows)[0], n_labels))
    for i, j in product(*map(range, shares.shape)):
        shares[i, j] = np.mean([j in ticks for item, _, ticks in rows if item == i])
    return shares


def update_globals(rows, lam, r, hyper):
    """Equations 9, 11 and 13. With one component, 11 is equation 20."""
    (n, c), k = lam.shape, r.shape[1]
    g, h = (np.full((sizes(rows)[1], c), float(value)) for value in (hyper.a, hyper.b))
    for (i, a, ticks), j in product(rows, range(c)):
        y = j in ticks
        g[a, j] += lam[i, j] * y + (1 - lam[i, j]) * (1 - y)
        h[a, j] += lam[i, j] * (1 - y) + (1 - lam[i, j]) * y
    e, f = np.full((k, c), hyper.alpha), np.full((k, c), hyper.beta)
    for i, component, j in product(range(n), range(k), range(c)):
        e[component, j] += r[i, component] * lam[i, j]
        f[component, j] += r[i, component] * (1 - lam[i, j])
    return Globals(g, h, e, f, hyper.gamma + r.sum(axis=0))


def update_labels(rows, r, p):
    """Equation 10. With one component it is equation 19."""
    lam = np.zeros((len(r), p.e.shape[1]))
    for i, j in product(*map(range, lam.shape)):
        present = sum(r[i] * e_log(p.e[:, j], p.f[:, j]))
        absent = sum(r[i] * e_log(p.f[:, j], p.e[:, j]))
        for item, a, ticks in rows:
            if item == i:
                right, wrong = e_log(p.g[a, j], p.h[a, j]), e_log(p.h[a, j], p.g[a, j])
                present += right if j in ticks else wrong
                absent += wrong if j in ticks else right
        lam[i, j] = exp(present - np.logaddexp(present, absent))
    return lam


def _component_score(labels, k, p):
    by_label = labels * e_log(p.e[k], p.f[k]) + (1 - labels) * e_log(p.f[k], p.e[k])
    return digamma(p.m[k]) - digamma(p.m.sum()) + by_label.sum()


def update_components(lam, p):
    """Equation 12."""
    scores = np.array([[_component_score(row, k, p) for k in range(len(p.m))] for row in lam])
    return np.exp(scores - logsumexp(scores, axis=1, keepdims=True))


def elbo(rows, lam, r, p, hyper, printed=False):
    """Equation 16, or 18 with one component. `printed` keeps the paper's sign of log Beta."""
    total, k = 0.0, len(p.m)
    for (i, a, ticks), j in product(rows, range(lam.shape[1])):
        agrees = lam[i, j] if j in ticks else 1 - lam[i, j]
        total += agrees * e_log(p.g[a, j], p.h[a, j]) + (1 - agrees) * e_log(p.h[a, j], p.g[a, j])
    for xs, ys, x0, y0 in ((p.g, p.h, hyper.a, hyper.b), (p.e, p.f, hyper.alpha, hyper.beta)):
        for x, y in zip(xs.ravel(), ys.ravel(), strict=True):
            total += (-1 if printed else 1) * (log_beta(x, y) - log_beta(x0, y0))
            total += (x0 - x) * e_log(x, y) + (y0 - y) * e_log(y, x)
    for i, component in product(range(len(r)), range(k)):
        share = r[i, component]
        total += share * _component_score(lam[i], component, p) - xlogy(share, share)
    total -= (xlogy(lam, lam) + xlogy(1 - lam, 1 - lam)).sum()
    total += log_beta(*p.m) - log_beta(*[hyper.gamma] * k)
    return total + sum((hyper.gamma - p.m) * (digamma(p.m) - digamma(p.m.sum())))


def mean_field(rows, lam, r, hyper, n_iter):
    """The labels, the components and the other parameters after each round of updates."""
    for _ in range(n_iter):
        p = update_globals(rows, lam, r, hyper)
        lam = update_labels(rows, r, p)
        r = update_components(lam, p)
        yield lam, r, p


def log_evidence(rows, n_labels, k, hyper):
    """Every truth and every choice of components listed, with the rates integrated out."""
    n, terms = sizes(rows)[0], []
    for flags, components in product(
        product((0, 1), repeat=n * n_labels), product(range(k), repeat=n)
    ):
        p = update_globals(rows, np.reshape(flags, (n, -1)), np.eye(k)[list(components)], hyper)
        term = log_beta(*p.m) - log_beta(*[hyper.gamma] * k)
        for xs, ys, x0, y0 in ((p.g, p.h, hyper.a, hyper.b), (p.e, p.f, hyper.alpha, hyper.beta)):
            term += sum(map(log_beta, xs.ravel(), ys.ravel())) - xs.size * log_beta(x0, y0)
        terms.append(term)
    return logsumexp(terms)


def mixture_probability(labels, weights, components):
    """Equations 4 and 15."""
    return sum(
        weight * prod(rate if j in labels else 1 - rate for j, rate in enumerate(rates))
        for weight, rates in zip(weights, components, strict=True)
    )
